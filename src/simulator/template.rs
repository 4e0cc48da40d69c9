//! Text with `{{expression}}` or `{{expression:format}}` placeholders. Every other byte is kept.

use indexmap::IndexMap;
use memchr::memmem;

use super::format::Format;
use crate::base::error::excerpt;
use crate::problem::Domain;
use crate::problem::expression::{Expression, Inputs, Scope};

#[derive(Clone, Debug)]
enum Segment {
    Bytes(Vec<u8>),
    Placeholder { typed: String, expression: Expression, format: Format },
}

#[derive(Clone, Debug)]
pub struct Template(Vec<Segment>);

impl Template {
    pub fn literal(bytes: impl Into<Vec<u8>>) -> Self {
        Self(vec![Segment::Bytes(bytes.into())])
    }

    /// Each of these inputs, after a space.
    pub fn of_inputs(columns: &[usize]) -> Self {
        let placeholder = |run: &[usize]| Segment::Placeholder {
            typed: "θ".to_owned(),
            expression: Expression::parameters(run[0]..run[0] + run.len()),
            format: Format::default(),
        };
        Self(
            columns
                .chunk_by(|a, b| a + 1 == *b)
                .flat_map(|run| [Segment::Bytes(" ".into()), placeholder(run)])
                .collect(),
        )
    }

    /// One value, which messages call `typed`.
    pub fn of_value(typed: String, expression: Expression, format: Format) -> Result<Self, String> {
        Ok(Self(vec![segment(typed, expression, format)?]))
    }

    pub fn joined(templates: Vec<Self>) -> Self {
        Self(templates.into_iter().flat_map(|template| template.0).collect())
    }

    /// `verbatim` holds the constants as they were typed. An error comes with its line, from 1.
    pub fn parse(
        source: &[u8],
        scope: &Scope,
        verbatim: &IndexMap<String, String>,
    ) -> Result<Self, (usize, String)> {
        let (mut parts, mut done) = (Vec::new(), 0);
        while let Some(found) = memmem::find(&source[done..], b"{{") {
            // In `{{{x}}}` the outer braces are the program's own.
            let start =
                done + found + source[done + found + 2..].iter().take_while(|byte| **byte == b'{').count();
            let located = |cause: String| (1 + memchr::memchr_iter(b'\n', &source[..start]).count(), cause);
            let unclosed =
                || located("`{{` is never closed; for the braces themselves write `{{\"{{\"}}`".to_owned());
            let end = start + 2 + memmem::find(&source[start + 2..], b"}}").ok_or_else(unclosed)?;
            let typed = String::from_utf8_lossy(&source[start + 2..end]);
            let part = placeholder(typed.trim(), scope, verbatim);
            parts.push(Segment::Bytes(source[done..start].to_vec()));
            parts.push(part.map_err(|cause| located(format!("in `{{{{{}}}}}`: {cause}", excerpt(&typed))))?);
            done = end + 2;
        }
        parts.push(Segment::Bytes(source[done..].to_vec()));
        Ok(Self(parts))
    }

    /// The text, if it is the same in every run.
    pub fn constant(&self) -> Option<Vec<u8>> {
        let parts = self.0.iter().map(|part| match part {
            Segment::Bytes(bytes) => Some(&bytes[..]),
            Segment::Placeholder { .. } => None,
        });
        Some(parts.collect::<Option<Vec<_>>>()?.concat())
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.placeholders().map(|(expression, _)| expression)
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = (&Expression, Format)> {
        self.0.iter().filter_map(|part| match part {
            Segment::Bytes(_) => None,
            Segment::Placeholder { expression, format, .. } => Some((expression, *format)),
        })
    }

    /// A vector's values are separated by spaces. `domains` are those of the inputs.
    pub fn render(&self, inputs: Inputs, domains: &[Domain]) -> Result<Vec<u8>, String> {
        let mut text = Vec::new();
        for part in &self.0 {
            match part {
                Segment::Bytes(bytes) => text.extend(bytes),
                Segment::Placeholder { typed, expression, format } => {
                    let written = expression.evaluate(inputs).and_then(|values| {
                        write(
                            &values,
                            *format,
                            expression.as_parameters().and_then(|own| domains.get(own)).unwrap_or_default(),
                        )
                    });
                    text.extend(written.map_err(|cause| format!("cannot write {typed}: {cause}"))?.bytes());
                }
            }
        }
        Ok(text)
    }
}

/// `domains` has one for each value, or none.
fn write(values: &[f64], format: Format, domains: &[Domain]) -> Result<String, String> {
    if format.is_field() && values.len() != 1 {
        return Err(format!(
            "a field holds one value, and this has {}; name one, as in `k[1]`",
            values.len()
        ));
    }
    let one = |(at, value): (usize, &f64)| format.write_as(domains.get(at).unwrap_or(&Domain::Real), *value);
    Ok(values.iter().enumerate().map(one).collect::<Result<Vec<_>, _>>()?.join(" "))
}

fn placeholder(typed: &str, scope: &Scope, verbatim: &IndexMap<String, String>) -> Result<Segment, String> {
    let quoted = typed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    if let Some(text) = quoted.or(verbatim.get(typed).map(String::as_str)) {
        return Ok(Segment::Bytes(text.into()));
    }
    // A colon inside brackets belongs to a slice.
    let (text, format) = match typed.rsplit_once(':').filter(|(_, format)| !format.contains(']')) {
        Some((text, format)) => (text, Some(Format::parse(format.trim())?)),
        None => (typed, None),
    };
    let expression = Expression::parse(text, scope)?;
    let format = format.unwrap_or(if expression.is_seed() { Format::INTEGER } else { Format::default() });
    segment(format!("`{{{{{typed}}}}}`"), expression, format)
}

fn segment(typed: String, expression: Expression, format: Format) -> Result<Segment, String> {
    if expression.is_constant() {
        return Ok(Segment::Bytes(write(&expression.evaluate(Inputs::default())?, format, &[])?.into()));
    }
    Ok(Segment::Placeholder { typed, expression, format })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &[u8]) -> Result<Vec<u8>, (usize, String)> {
        let scope = Scope::from([
            ("v".to_owned(), Expression::parameters(0..2)),
            ("n".to_owned(), Expression::numbers(vec![7.0])),
            ("seed".to_owned(), Expression::seed()),
        ]);
        let template =
            Template::parse(source, &scope, &IndexMap::from([("n".to_owned(), "007".to_owned())]))?;
        Ok(template.render(Inputs { theta: &[0.5, 2.0], seed: 42, outputs: &[] }, &[]).unwrap())
    }

    #[test]
    fn only_the_placeholders_change() {
        let source =
            b"\xe9 {rs} {% x %}\r\n{{ v[1:2] }}|{{v[2]*n:6.1f}}|{{seed}}|{{n}}|{{{n:d}}}|{{\"{{\"}} }}\t";
        assert_eq!(
            render(source).unwrap(),
            b"\xe9 {rs} {% x %}\r\n5.0e-01 2.0e+00|  14.0|42|007|{7}|{{ }}\t"
        );
    }

    #[test]
    fn a_mistake_has_its_line() {
        let (line, cause) = render(b"a\nb {{sead}}").unwrap_err();
        assert!(line == 2 && cause.contains("did you mean `seed`"), "{cause}");
        assert!(render(b"{{v").unwrap_err().1.contains("never closed"));
    }
}

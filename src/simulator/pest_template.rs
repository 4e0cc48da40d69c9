//! The syntax of PEST's template files, in which `~ name ~` is a field.

use crate::base::error::excerpt;

/// The text that goes before a field.
#[derive(Debug)]
pub struct PestField<'a> {
    pub before: &'a [u8],
    pub name: String,
    /// With its delimiters.
    pub width: usize,
    pub line: usize,
}

#[derive(Debug)]
pub struct PestTemplate<'a> {
    pub fields: Vec<PestField<'a>>,
    pub after: &'a [u8],
}

/// The delimiter in a first line such as `ptf ~`, and the rest of the file. `None` if it begins with none of the `tags`.
pub(super) fn heading<'a>(source: &'a [u8], tags: [&str; 2]) -> Option<Result<(u8, &'a [u8]), String>> {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let (first, rest) = source.split_at(memchr::memchr(b'\n', source).map_or(source.len(), |end| end + 1));
    let first = String::from_utf8_lossy(first);
    let mut words = first.split_whitespace();
    let tag = words.next().filter(|word| tags.iter().any(|tag| tag.eq_ignore_ascii_case(word)))?;
    if first.trim_end().contains('\r') {
        return Some(Err("its lines end in carriage returns alone; save it with line feeds".to_owned()));
    }
    match words.map(str::as_bytes).collect::<Vec<_>>()[..] {
        [&[delimiter]] if delimiter.is_ascii_punctuation() => Some(Ok((delimiter, rest))),
        [] | [_] => Some(Err(format!("`{tag}` must be followed by one delimiter, as in `{tag} ~`"))),
        // A program's own input may begin with that word.
        _ => None,
    }
}

impl<'a> PestTemplate<'a> {
    /// `None` if it is no PEST template. An error comes with its line, from 1.
    pub fn parse(source: &'a [u8]) -> Option<Result<Self, (usize, String)>> {
        let heading = heading(source, ["ptf", "jtf"])?.map_err(|cause| (1, cause));
        Some(heading.and_then(|(delimiter, body)| Self::of_body(body, delimiter)))
    }

    fn of_body(mut rest: &'a [u8], delimiter: u8) -> Result<Self, (usize, String)> {
        let (mut fields, mut line) = (Vec::new(), 2);
        while let Some(start) = memchr::memchr(delimiter, rest) {
            let (before, field) = rest.split_at(start);
            line += memchr::memchr_iter(b'\n', before).count();
            let end =
                memchr::memchr2(delimiter, b'\n', &field[1..]).filter(|end| field[end + 1] == delimiter);
            let unclosed =
                || (line, format!("a field has no closing `{}` on its line", char::from(delimiter)));
            let width = end.ok_or_else(unclosed)? + 2;
            let name = String::from_utf8_lossy(&field[1..width - 1]).trim().to_owned();
            if name.is_empty() || name.contains(char::is_whitespace) {
                return Err((
                    line,
                    format!("a field must hold one name, and this holds `{}`", excerpt(&name)),
                ));
            }
            fields.push(PestField { before, name, width, line });
            rest = &field[width..];
        }
        Ok(Self { fields, after: rest })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_mistake_has_its_line() {
        let mistake = |source: &str| PestTemplate::parse(source.as_bytes()).unwrap().unwrap_err();
        assert_eq!(mistake("ptf ~\n~a~\n\n ~b\n~"), (4, "a field has no closing `~` on its line".to_owned()));
        assert_eq!(mistake("PTF $\r\n$  $").0, 2);
        assert_eq!(mistake("ptf\n").0, 1);
        assert!(mistake("ptf ~\r~a~\r").1.contains("carriage returns"));
        assert!(PestTemplate::parse(b"ptf = {{a}}\n").is_none());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(500))]
        #[test]
        fn fields_and_text_make_up_the_file(
            parts in prop::collection::vec(("[a-z{} \r\n.,0-9]{0,12}", "[a-zA-Z_:0-9]{1,9}", 0..5_usize, 0..9_usize), 0..12),
        ) {
            let field = |(text, name, left, right): &(String, String, usize, usize)| {
                format!("{text}~{}{name}{}~", " ".repeat(*left), " ".repeat(*right))
            };
            let source = format!("ptf ~\n{}end", parts.iter().map(field).collect::<String>());
            let parsed = PestTemplate::parse(source.as_bytes()).unwrap().unwrap();
            prop_assert_eq!((parsed.fields.len(), parsed.after), (parts.len(), &b"end"[..]));
            for (field, (text, name, left, right)) in parsed.fields.iter().zip(&parts) {
                prop_assert_eq!((field.before, &field.name, field.width), (text.as_bytes(), name, name.len() + left + right + 2));
            }
        }

        #[test]
        fn any_bytes_give_fields_or_a_line(body in prop::collection::vec(prop::sample::select(b"~~\n a\xff".to_vec()), 0..30)) {
            let source = [b"ptf ~\n", &body[..]].concat();
            match PestTemplate::parse(&source).unwrap() {
                Ok(parsed) => {
                    let length: usize = parsed.fields.iter().map(|field| field.before.len() + field.width).sum();
                    prop_assert_eq!(length + parsed.after.len(), body.len());
                }
                Err((line, _)) => prop_assert!(line <= source.split(|byte| *byte == b'\n').count()),
            }
        }
    }
}

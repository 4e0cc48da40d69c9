//! A chain as GetDist reads it: ROOT.txt, ROOT.paramnames and ROOT.ranges.

use std::collections::HashSet;
use std::path::Path;

use crate::base::error::{Result, excerpt};
use crate::base::files;
use crate::base::math::matrix::Matrix;
use crate::problem::{Domain, Joint, Quantity};

/// GetDist takes brackets in a name for a pattern, and a space for its end.
fn plain_names(quantities: &[Quantity]) -> Vec<String> {
    let mut taken: HashSet<String> = quantities.iter().map(|quantity| quantity.name.clone()).collect();
    let plain = |Quantity { name: own, .. }: &Quantity| {
        let mut name = own.trim_end_matches(']').replace(|c: char| !c.is_alphanumeric(), "_");
        while name != *own && !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    quantities.iter().map(plain).collect()
}

/// In LaTeX, followed by any words that its values stand for.
fn label(Quantity { name, domain, .. }: &Quantity) -> String {
    let safe = |text: &str| text.replace(|c: char| !c.is_alphanumeric() && !"[],.-_".contains(c), "-");
    let words = domain.words().map(|levels| {
        (1..).zip(&levels.typed).map(|(at, word)| format!("{at}={}", safe(word))).collect::<Vec<_>>()
    });
    let comment = words.map(|words| format!(" # {}", words.join(" "))).unwrap_or_default();
    format!("\\mathrm{{{}}}{comment}", safe(name).replace('_', "\\_"))
}

/// `draws` has the quantities, and `log_posteriors` a value for each row.
pub fn write_getdist(root: &Path, joint: &Joint, draws: &Matrix, log_posteriors: &[f64]) -> Result<()> {
    let all = joint.quantities();
    let (finite, others): (Vec<usize>, Vec<usize>) =
        (0..all.len()).partition(|column| draws.rows().all(|row| row[*column].is_finite()));
    if !others.is_empty() {
        let names: Vec<&str> = others.iter().map(|column| all[*column].name.as_str()).collect();
        tracing::warn!(
            "`{}` is left out, since GetDist takes only finite values",
            excerpt(&names.join("`, `"))
        );
    }
    let (quantities, draws) =
        (Vec::from_iter(finite.iter().map(|column| all[*column].clone())), draws.select_columns(&finite));
    let names = plain_names(&quantities);
    files::write(&root.with_added_extension("txt"), |file| {
        for (values, log_posterior) in draws.rows().zip(log_posteriors) {
            write!(file, "1 {:e}", -log_posterior)?;
            values.iter().try_for_each(|value| write!(file, " {value:e}"))?;
            writeln!(file)?;
        }
        Ok(())
    })?;
    files::write(&root.with_added_extension("paramnames"), |file| {
        quantities.iter().zip(&names).try_for_each(|(quantity, name)| {
            writeln!(file, "{name}{}\t{}", if quantity.source.is_some() { "" } else { "*" }, label(quantity))
        })
    })?;
    files::write(&root.with_added_extension("ranges"), |file| {
        for (Quantity { domain, source, .. }, name) in quantities.iter().zip(&names) {
            let Some(source) = source else { continue };
            let support = &joint.prior().supports[*source];
            let [low, high] = [support.ends[0].or(support.is_logarithmic.then_some(0.0)), support.ends[1]]
                .map(|end| end.map_or("N".to_owned(), |end| format!("{end:e}")));
            writeln!(
                file,
                "{name} {low} {high}{}",
                if let Domain::Periodic(_) = domain { " periodic" } else { "" }
            )?;
        }
        Ok(())
    })
}

//! A chain as GetDist reads it: ROOT.txt, ROOT.paramnames and ROOT.ranges.

use std::path::Path;

use crate::error::Result;
use crate::files;
use crate::matrix::Matrix;
use crate::problem::Problem;

/// `draws` has the problem's quantities, and `log_posteriors` a value for each row.
pub fn write_getdist(root: &Path, problem: &Problem, draws: &Matrix, log_posteriors: &[f64]) -> Result<()> {
    let quantities = problem.quantities();
    // GetDist takes brackets in a name for a pattern.
    let name = |quantity: &String| {
        let mut name = quantity.replace('[', "_").replace(']', "");
        while name != *quantity && quantities.contains(&name) {
            name.push('_');
        }
        name
    };
    files::write(&root.with_added_extension("txt"), |file| {
        for (values, log_posterior) in draws.rows().zip(log_posteriors) {
            write!(file, "1 {:e}", -log_posterior)?;
            values.iter().try_for_each(|value| write!(file, " {value:e}"))?;
            writeln!(file)?;
        }
        Ok(())
    })?;
    files::write(&root.with_added_extension("paramnames"), |file| {
        quantities.iter().enumerate().try_for_each(|(column, quantity)| {
            let derived = if column < problem.parameters.len() { "" } else { "*" };
            writeln!(file, "{}{derived}\t\\mathrm{{{}}}", name(quantity), quantity.replace('_', "\\_"))
        })
    })?;
    files::write(&root.with_added_extension("ranges"), |file| {
        quantities.iter().zip(problem.prior.marginals()).try_for_each(|(quantity, prior)| {
            let [low, high] = prior.ends().map(|end| end.map_or("N".to_owned(), |end| format!("{end:e}")));
            writeln!(file, "{} {low} {high}", name(quantity))
        })
    })
}

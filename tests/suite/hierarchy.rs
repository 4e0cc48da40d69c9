//! Parameters with a value for each group of trials, and separate posteriors for each label.

use rand::SeedableRng;
use simfer::{Data, Model};

use crate::exact::{EMULATED, assert_follows, assert_follows_trials, assert_probabilities, bell};
use crate::golden::text;
use crate::in_rust::{Rng, codes, normal};
use crate::study::Study;

const TRIALS: usize = 4;
const POPULATION: &str = "parameters:
  mu: {normal: {mean: 0, sd: 2}}
  tau: {uniform: {min: 0, max: 3}}
  effect: {normal: {mean: mu, sd: tau}, per: school}
";

/// Trials of unit noise in schools `s1`, `s2` and so on, whose effects have this sd.
struct Schools {
    scores: Vec<Vec<f64>>,
}

impl Schools {
    fn new(count: usize, spread: f64) -> Self {
        let mut rng = Rng::seed_from_u64(3);
        let school = |_| {
            let effect = 1.0 + spread * normal(&mut rng);
            (0..TRIALS).map(|_| effect + normal(&mut rng)).collect()
        };
        Self { scores: (0..count).map(school).collect() }
    }

    /// The schools take turns.
    fn table(&self) -> String {
        let row = |trial: usize| {
            (1..).zip(&self.scores).map(move |(school, scores)| format!("s{school},{}\n", scores[trial]))
        };
        (0..TRIALS).flat_map(row).fold("school,x\n".to_owned(), |table, row| table + &row)
    }

    fn mean(&self, school: usize) -> f64 {
        self.scores[school].iter().sum::<f64>() / TRIALS as f64
    }

    /// With the effects integrated out, and up to a factor.
    fn density(&self, mu: f64, tau: f64) -> f64 {
        let sd = (tau * tau + 1.0 / TRIALS as f64).sqrt();
        bell(mu, 0.0, 2.0)
            * (0..self.scores.len()).map(|school| bell(self.mean(school), mu, sd)).product::<f64>()
    }

    fn grid() -> impl Iterator<Item = (f64, f64)> {
        (0..160).flat_map(|i| (0..150).map(move |j| (-3.0 + 0.05 * f64::from(i), 0.01 + 0.02 * f64::from(j))))
    }

    fn of_mu(&self) -> impl Fn(f64) -> f64 {
        tabulated(-4.0, 6.0, |mu| (0..150).map(|j| self.density(mu, 0.01 + 0.02 * f64::from(j))).sum())
    }

    fn of_tau(&self) -> impl Fn(f64) -> f64 {
        tabulated(0.0, 3.0, |tau| (0..160).map(|i| self.density(-3.0 + 0.05 * f64::from(i), tau)).sum())
    }

    fn of_effect(&self, school: usize) -> impl Fn(f64) -> f64 {
        let weighted: Vec<_> = Self::grid().map(|(mu, tau)| (mu, tau, self.density(mu, tau))).collect();
        let own = self.mean(school);
        tabulated(-6.0, 8.0, move |effect| {
            let given = |(mu, tau, weight): &(f64, f64, f64)| {
                let variance = (TRIALS as f64 + tau.powi(-2)).recip();
                weight
                    * bell(
                        effect,
                        variance * (TRIALS as f64 * own + mu / (tau * tau)),
                        variance.sqrt().max(0.03),
                    )
            };
            weighted.iter().map(given).sum()
        })
    }

    fn log_evidence(&self) -> f64 {
        let root = std::f64::consts::TAU.sqrt().ln();
        let within = |school: usize| {
            let squares: f64 =
                self.scores[school].iter().map(|score| (score - self.mean(school)).powi(2)).sum();
            -0.5 * squares - TRIALS as f64 * root - 0.5 * (TRIALS as f64).ln()
        };
        let integral: f64 = Self::grid().map(|(mu, tau)| self.density(mu, tau) * 0.05 * 0.02 / 3.0).sum();
        integral.ln() - root + (0..self.scores.len()).map(within).sum::<f64>()
    }
}

/// An expensive density, worked out at 500 points and joined by lines.
fn tabulated(low: f64, high: f64, density: impl Fn(f64) -> f64) -> impl Fn(f64) -> f64 {
    let heights: Vec<f64> = (0..=500).map(|at| density(low + (high - low) * f64::from(at) / 500.0)).collect();
    move |value| {
        let place = 500.0 * (value - low) / (high - low);
        heights[place as usize] * (1.0 - place.fract()) + heights[place as usize + 1] * place.fract()
    }
}

fn emulated(parameters: &str, observed: &str, table: String) -> Study {
    let study = Study::new(&format!(
        "{parameters}outputs: {{x: {{noise: {{normal: {{sd: 1}}}}}}}}\nobserved: {observed}\ninference: {{simulations: 60, rounds: 3, draws: 4000}}"
    ));
    study.write("trials.csv", table);
    study
}

#[test]
fn a_spread_near_zero_and_a_large_one_both_mix_to_the_exact_posterior() {
    for (count, spread) in [(30, 0.0), (8, 1.5)] {
        let schools = Schools::new(count, spread);
        let study =
            emulated(&format!("{POPULATION}derived: {{gain: effect - mu}}\n"), "trials.csv", schools.table());
        let inference = study.run_in_rust(|inputs, _| {
            assert_eq!(inputs.len(), 1, "the population's parameters reached the program");
            inputs.to_vec()
        });
        assert_follows(&study.draws("mu"), EMULATED, (-4.0, 6.0), schools.of_mu());
        assert_follows(&study.draws("tau"), EMULATED, (0.0, 3.0), schools.of_tau());
        assert_follows(&study.draws("effect[s2]"), EMULATED, (-6.0, 8.0), schools.of_effect(1));
        assert_eq!(study.draws("gain[s3]")[7], study.draws("effect[s3]")[7] - study.draws("mu")[7]);
        let summary = inference.summary();
        assert!(summary.thinning <= 8 && summary.verdict() != simfer::Verdict::Failed, "{summary}");
        let (evidence, exact) = (&summary.evidence, schools.log_evidence());
        assert!(
            (evidence.log_evidence - exact).abs() < 4.0 * evidence.error && evidence.error < 0.2,
            "{evidence:?} against {exact}"
        );
    }
}

#[test]
fn one_flow_serves_every_group_then_new_groups_and_then_each_label_alone() {
    let schools = Schools::new(8, 1.5);
    let study = Study::new(&format!(
        "{POPULATION}observed: trials.csv\ninference: {{simulations: 8000, rounds: 3, draws: 2000}}"
    ));
    study.write("trials.csv", schools.table());
    let inference = study.run_in_rust(|inputs, rng| vec![inputs[0] + normal(rng)]);
    assert_eq!(codes(inference.summary()), [""; 0]);
    assert_follows_trials(&study.draws("mu"), 8000, TRIALS, (-4.0, 6.0), schools.of_mu());
    assert_follows_trials(&study.draws("effect[s8]"), 8000, TRIALS, (-6.0, 8.0), schools.of_effect(7));
    study.line("sample out --theta effect=1 -n 2").is(0, &["mu,tau,effect,x"]);
    study.line("export out --getdist chain").is(0, &[]);
    assert!(
        text(&study, "chain.paramnames").contains("effect_s8\t")
            && text(&study, "out/plots/vectors.svg").contains("s8")
    );

    let fewer = Schools::new(5, 1.0);
    study.write("new.csv", fewer.table().replace("s2", "../2 b"));
    study.line("infer out --observed new.csv --out new").is(0, &["effect[../2 b]"]);
    assert_follows_trials(&study.column("new/posterior.csv", "mu"), 8000, TRIALS, (-4.0, 6.0), fewer.of_mu());

    let alone = "parameters.effect={normal: {mean: 0, sd: 2}}";
    study
        .simfer(&[
            "infer",
            "out",
            "--observed",
            "new.csv",
            "--by",
            "school",
            "--set",
            alone,
            "--out",
            "apart",
        ])
        .is(0, &["5 posteriors"]);
    for (school, folder) in [(0, "s1"), (1, "_._2_b")] {
        let draws = study.column(&format!("apart/{folder}/posterior.csv"), "effect");
        assert_follows_trials(&draws, 8000, TRIALS, (-6.0, 8.0), |effect| {
            bell(effect, 0.0, 2.0) * bell(effect, fewer.mean(school), 0.5)
        });
    }
    assert!(text(&study, "apart/summary.csv").contains("\n../2 b,effect,"));
    study.line("infer out --observed new.csv --by shcool --out apart").is(2, &["did you mean `school`"]);
}

/// x = level + site + the effect of a school in that site + that of a method, which crosses them + a gain if it is hot.
#[test]
fn nested_and_crossed_groups_with_a_shared_parameter_and_a_text_condition() {
    let parameters = "parameters:
  of_site: {normal: {mean: 0, sd: 1}, per: site}
  of_school: {normal: {mean: of_site, sd: 0.5}, per: school}
  of_method: {normal: {mean: 0, sd: 1}, per: method}
  gain: {normal: {mean: 0, sd: 2}}
";
    let mut rng = Rng::seed_from_u64(4);
    let rows: Vec<([usize; 4], f64)> = (0..24)
        .map(|row| ([row % 4 / 2, row % 4, row % 3, usize::from(row % 5 < 2)], 1.0 + normal(&mut rng)))
        .collect();
    let line = |([site, school, method, is_hot], x): &([usize; 4], f64)| {
        format!("{site},{school},m{method},{},{x}\n", ["cold", "hot"][*is_hot])
    };
    let table = "site,school,method,weather,x\n".to_owned() + &rows.iter().map(line).collect::<String>();
    let study = emulated(parameters, "{file: trials.csv, conditions: [weather]}", table.clone());
    study.run_in_rust(|inputs, _| vec![inputs[0] + inputs[1] + inputs[2] * (inputs[3] - 1.0)]);

    // Two sites, four schools, three methods and the gain. Each row of the design has unit noise.
    let unit = |terms: &[(usize, f64)]| {
        nalgebra::RowDVector::from_fn(10, |_, at| {
            terms.iter().filter(|term| term.0 == at).map(|term| term.1).sum()
        })
    };
    let mut design: Vec<_> = rows
        .iter()
        .map(|([_, school, method, is_hot], _)| {
            unit(&[(2 + school, 1.0), (6 + method, 1.0), (9, *is_hot as f64)])
        })
        .collect();
    design.extend([0, 1, 6, 7, 8].map(|at| unit(&[(at, 1.0)])));
    design.extend(
        (0..4).map(|school| unit(&[(2 + school, 2.0), (school / 2, -2.0)])).chain([unit(&[(9, 0.5)])]),
    );
    let design = nalgebra::DMatrix::from_rows(&design);
    let covariance = design.tr_mul(&design).try_inverse().unwrap();
    let mean = &covariance
        * design.tr_mul(&nalgebra::DVector::from_fn(design.nrows(), |row, _| {
            rows.get(row).map_or(0.0, |row| row.1)
        }));
    for (name, at) in [("of_site[1]", 1), ("of_school[0]", 2), ("of_method[m2]", 8), ("gain", 9)] {
        assert_follows(&study.draws(name), EMULATED, (-5.0, 5.0), |value| {
            bell(value, mean[at], covariance[(at, at)].sqrt())
        });
    }

    study.write("new.csv", table.replace("cold", "mild"));
    study
        .line("infer out --observed new.csv --out new")
        .is(2, &["new.csv:4", "`mild` is not a known value of `weather`"]);
    study.write("new.csv", table.clone() + "1,0,m0,hot,1\n");
    study.line("infer out --observed new.csv --out new").is(2, &["`school` 0 has more than one"]);
    study.write("new.csv", table + "1,3,,hot,1\n");
    study.line("infer out --observed new.csv --out new").is(2, &["new.csv:26", "`method` is missing"]);
}

#[test]
fn each_group_belongs_to_a_class_whose_share_is_learnt() {
    let parameters = "parameters:
  shares: {dirichlet: {alpha: [1, 1]}}
  class: {categorical: {values: [0, 1.5], probabilities: shares}, per: school}
";
    let schools = Schools::new(12, 0.8);
    let study = emulated(parameters, "trials.csv", schools.table());
    study.run_in_rust(|inputs, _| inputs.to_vec());
    let parts = |school: usize, share: f64| {
        [share * bell(schools.mean(school), 0.0, 0.5), (1.0 - share) * bell(schools.mean(school), 1.5, 0.5)]
    };
    let density =
        |share: f64| (0..12).map(|school| parts(school, share).iter().sum::<f64>()).product::<f64>();
    assert_follows(&study.draws("shares[1]"), EMULATED, (0.0, 1.0), density);
    let school =
        (0..12).min_by_key(|school| ((schools.mean(*school) - 0.6).abs() * 1000.0) as usize).unwrap();
    let chance = |class: usize| {
        let given = |share: f64| {
            density(share) * parts(school, share)[class] / parts(school, share).iter().sum::<f64>()
        };
        (0..500).map(|step| given((f64::from(step) + 0.5) / 500.0)).sum()
    };
    assert_probabilities(
        &study.draws(&format!("class[s{}]", school + 1)),
        EMULATED,
        [(0.0, chance(0)), (1.5, chance(1))].into_iter(),
    );
}

#[test]
fn a_program_cannot_be_given_a_parameter_of_the_population() {
    let study = emulated(
        &format!("{POPULATION}simulator: {{command: [echo, '{{{{effect + tau}}}}']}}\n"),
        "trials.csv",
        Schools::new(3, 1.0).table(),
    );
    study.check(&[]).is(2, &["`tau` belongs to the population"]);
    study
        .check(&[
            "--set",
            "simulator={command: [cut, -d, ' ', -f2], mode: stream}",
            "--set",
            "parameters.effect.per=class",
        ])
        .is(2, &["no column `class`"]);
}

#[test]
fn the_log_likelihood_of_new_trials_gives_each_label_its_own_parameter() {
    let study = Study::new(&format!(
        "{POPULATION}outputs: {{x: {{noise: {{normal: {{sd: 1}}}}}}}}\nobserved: run.csv\ninference: {{simulations: 40, draws: 100, rounds: 1}}"
    ));
    study.write("run.csv", "school,x\nanna,1\nbob,-1\n");
    study.run_in_rust(|inputs, _| vec![inputs[0]]);
    let model = Model::open(study.path("out")).unwrap();
    for (rows, labels, effects, residuals) in [
        ("bob,-2\nanna,2", &["anna", "bob"][..], &[2.0, -1.0][..], &[-1.0, 0.0][..]),
        ("bob,-2", &["anna", "bob"], &[2.0, -1.0], &[-1.0]),
        ("carl,0\nanna,2", &["anna", "bob", "carl"], &[2.0, -1.0, 1.5], &[-1.5, 0.0]),
        ("dora,1\ncarl,0", &["carl", "dora"], &[0.5, 1.0], &[0.0, -0.5]),
    ] {
        study.write("new.csv", format!("school,x\n{rows}\n"));
        let data = Data::from_file(study.path("new.csv")).unwrap();
        let names: Vec<String> = labels.iter().map(|label| format!("effect[{label}]")).collect();
        assert_eq!(model.parameters_for(Some(&data)).unwrap()[2..], names);
        let found = model.log_likelihood(Some(&data), &[&[0.0, 2.0], effects].concat()).unwrap()[0];
        let exact: f64 =
            residuals.iter().map(|z| (bell(*z, 0.0, 1.0) / std::f64::consts::TAU.sqrt()).ln()).sum();
        assert!((found - exact).abs() < 0.01, "{rows}: {found} against {exact}");
    }
}

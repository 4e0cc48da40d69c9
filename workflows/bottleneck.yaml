# A population that has grown, from the site frequency spectrum of 100 loci simulated by scrm.
# The observation is synthetic, from theta = 6 and an earlier size of 0.3 times the present one.
parameters:
  theta: {loguniform: {min: 1, max: 20}}
  size:  {loguniform: {min: 0.05, max: 2}}
constants:
  samples: 10
  loci: 100
simulator:
  command: [scrm, "{{samples}}", "{{loci}}", -t, "{{theta}}", -r, 2, 1000, -eN, 0.1, "{{size}}",
            -oSFS, -seed, "{{seed}}"]
  timeout: 20s
outputs:
  # Only these lines are read: the rest of stdout echoes the parameters, and has haplotypes that look like numbers.
  spectra: {find: "SFS:", match: every}
summaries:
  spectrum: mean(blocks(spectra, samples - 1))
observed:
  spectrum: [3.88, 1.43, 0.68, 0.61, 0.4, 0.36, 0.25, 0.33, 0.25]
inference:
  simulations: 1500

# A pumping test in MODFLOW 6. The heads are synthetic, from K = 5, Sy = 0.1 and recharge = 0.001.
parameters:
  K:        {loguniform: {min: 0.1, max: 31.6}}
  Sy:       {uniform: {min: 0.01, max: 0.3}}
  recharge: {uniform: {min: 0, max: 0.002}}
constants:
  pumping: 300                      # m³ a day; to double it, `simfer predict` with `--set constants.pumping=600`
simulator:
  command: [mf6]
  files: [../simulators/aquifer/static/*]
  templates:
    - ../simulators/aquifer/m.npf.tpl
    - ../simulators/aquifer/m.sto.tpl
    - ../simulators/aquifer/m.rch.tpl
    - ../simulators/aquifer/m.wel.tpl
  require: Normal termination
  timeout: 20s
outputs:
  heads:
    from: heads.csv
    column: [well, near, far]
    sentinel: -1e30                 # a dry well, after which MODFLOW exits 0
    noise: {normal: {sd: 0.05}}
predictions:
  at_well: {from: heads.csv, column: well, sentinel: -1e30}
  drawdown: first(at_well) - last(at_well)
observed:
  heads: {file: aquifer_heads.csv, column: [well, near, far]}
inference:
  simulations: 150

$schema: http://json-schema.org/draft-07/schema#
title: simfer workflow
type: object
required: [parameters]
additionalProperties: false
properties:
  parameters:
    description: The prior of each parameter.
    type: object
    minProperties: 1
    properties:
      file: {description: A table with a row for each parameter., anyOf: [{type: string}, {$ref: "#/definitions/prior"}]}
    additionalProperties: {$ref: "#/definitions/prior"}
  constraints:
    description: Comparisons of the parameters. The prior is cut to where all hold.
    type: [string, array]
    items: {type: string}
  constants:
    description: Numbers, lists or words, for placeholders and expressions.
    type: object
    additionalProperties:
      anyOf: [{type: [number, string, boolean, array]}, {$ref: "#/definitions/list_in_file"}]
  derived:
    description: Expressions of the parameters. They can be placeholders, and they are columns of posterior.csv.
    type: object
    additionalProperties: {$ref: "#/definitions/expression"}
  simulator: {$ref: "#/definitions/simulator"}
  table:
    description: A CSV or .npy table of parameters and outputs, in place of a simulator or as a head start.
    type: [string, object]
    required: [file]
    additionalProperties: false
    properties:
      file: {type: string}
      decimal: {$ref: "#/definitions/decimal"}
      column: &chosen {description: "The columns that hold the values, in order.", $ref: "#/definitions/column"}
      header: &header {description: Whether a first row of numbers names the columns., type: boolean}
      row_names: &row_names {description: "Whether a short header leaves out the first column, and not the last.", type: boolean}
      key: &matched_by {description: "The columns to match its rows by, or [] for their position.", $ref: "#/definitions/column"}
      sheet: &sheet {description: "Of an .xlsx file: its name, or its position from 1.", type: [string, number]}
      missing: &missing {description: Further numbers or words that mean no value., $ref: "#/definitions/words"}
      where: &where
        description: "The rows to take: for each column a value, a list of them, or a min and a max."
        type: object
        additionalProperties:
          type: [string, number, boolean, array, object]
          additionalProperties: false
          properties: {min: {type: [string, number]}, max: {type: [string, number]}}
  outputs:
    description: Where the program's numbers are, and their noise. By default all of stdout.
    type: object
    additionalProperties: {$ref: "#/definitions/output"}
  summaries:
    description: Expressions of the outputs, which are compared in their place.
    type: object
    additionalProperties:
      type: [string, number, object]
      required: [expression]
      additionalProperties: false
      properties:
        expression: {$ref: "#/definitions/expression"}
        kind: {$ref: "#/definitions/kind"}
  predictions:
    description: What is read from each run, or worked out from it, and never compared with data.
    type: object
    additionalProperties:
      anyOf:
        - {$ref: "#/definitions/expression"}
        - {$ref: "#/definitions/output"}
        - type: object
          required: [expression]
          additionalProperties: false
          properties:
            expression: {$ref: "#/definitions/expression"}
            noise: {$ref: "#/definitions/output/properties/noise"}
            times: {$ref: "#/definitions/setting"}
            places: {$ref: "#/definitions/output/properties/places"}
            shape: {$ref: "#/definitions/output/properties/shape"}
  outliers:
    description: Each trial, or each value of a single one, comes now and then from a broad law.
    type: object
    additionalProperties: false
    properties:
      share: {description: The chance of that., default: 0.05, $ref: "#/definitions/expression"}
      scale: {description: How many times as wide a declared noise then is., default: 10, $ref: "#/definitions/expression"}
  observed:
    description: The data, as a table with a row for each trial, or as the values of each output.
    type: [string, object]
    properties:
      file: {description: A table with a row for each trial.}
      decimal: {$ref: "#/definitions/decimal"}
      sheet: *sheet
      missing: *missing
      where: *where
      column: *chosen
      header: *header
      row_names: *row_names
      key: *matched_by
      conditions: {description: The columns that are known conditions of each trial.}
    additionalProperties:
      type: [number, string, array, object, "null"]
      required: [file]
      additionalProperties: false
      properties: &column_of_file
        file: {type: string}
        column: {$ref: "#/definitions/column"}
        decimal: {$ref: "#/definitions/decimal"}
        sheet: *sheet
        missing: *missing
        where: *where
        header: *header
        row_names: *row_names
        key: *matched_by
  flow:
    description: The family of the normalizing flow.
    anyOf:
      - {$ref: "#/definitions/family"}
      - type: object
        additionalProperties: false
        properties:
          family: {$ref: "#/definitions/family"}
          layer: {enum: [autoregressive, coupling]}
          map: {enum: [affine, spline]}
          layers: {type: integer, minimum: 1, maximum: 32, default: 4}
          width: {type: integer, minimum: 4, maximum: 1024, default: 48}
  inference:
    description: The budget, and how it is spent.
    type: object
    additionalProperties: false
    properties:
      simulations: {description: "The cap on simulations, failed ones included.", $ref: "#/definitions/count"}
      rounds: {description: "1 draws only from the prior, for a model of any observation.", $ref: "#/definitions/count"}
      likelihood: {description: The form of the learnt likelihood., enum: [auto, flow, sequence, emulator]}
      until: {description: "`settled` stops once more simulations would not move the posterior.", enum: [budget, settled]}
      concurrency: {description: "The simulations that may be under way at once. The draws depend on it.", $ref: "#/definitions/count"}
      draws: {description: Rows of posterior.csv., default: 10000, $ref: "#/definitions/count"}
      members: {description: Networks averaged for each output., $ref: "#/definitions/count"}
      failures: {description: Whether a failed run tells of the parameters., enum: [auto, informative, accidental]}
  executor:
    description: Where the simulations run.
    anyOf:
      - {const: local}
      - type: object
        maxProperties: 1
        additionalProperties: false
        properties:
          local:
            type: [object, "null"]
            additionalProperties: false
            properties:
              workers: {description: Simulations that run at once., $ref: "#/definitions/count"}
          slurm: {$ref: "#/definitions/slurm"}

definitions:
  # Readers of YAML 1.1 take 1e4 for text.
  number: &number {type: [number, string], pattern: '^[-+]?([0-9_.]+([eEdD][-+]?[0-9]+)?|\.?[iI]nf)$'}
  count: {type: [integer, string], minimum: 0, pattern: '^[0-9_.]+([eE]\+?[0-9]+)?$'}
  word: &word {type: [string, number, boolean]}
  words: {type: [string, number, array], items: *word}
  command: {type: array, minItems: 1, items: *word}
  expression: {type: [string, number, array], items: *word}
  list_in_file: {type: object, required: [file], additionalProperties: false, properties: *column_of_file}
  setting:
    anyOf: [{$ref: "#/definitions/expression"}, {$ref: "#/definitions/list_in_file"}]
  ar1: {description: The correlation of neighbouring errors., $ref: "#/definitions/expression"}
  decimal: {description: The decimal mark., enum: [point, comma]}
  family: {enum: [default, maf, realnvp, nsf]}
  kind:
    description: By default worked out from the simulations.
    enum: [real, positive, heavy_tailed, count, binary, label, zero_inflated, series, ignored]
  column:
    description: A name in the header, a number from 1 or back from -1, or a list of them.
    type: [string, number, array, object]
  match:
    anyOf: [{enum: [first, last, every]}, {type: integer}]
  pattern:
    type: [string, number, object]
    additionalProperties: false
    properties: {text: *word, regex: {type: string}}
  rules:
    type: [string, object, array]
    additionalProperties: false
    properties: &rule
      text: *word
      regex: {type: string}
      in: {description: "stdout, stderr or files.", $ref: "#/definitions/words"}
    items: {type: [string, object], additionalProperties: false, properties: *rule}

  prior:
    type: object
    minProperties: 1
    maxProperties: 3
    additionalProperties: false
    properties:
      uniform: &interval
        type: object
        additionalProperties: false
        required: [min, max]
        properties: {min: &setting {$ref: "#/definitions/setting"}, max: *setting}
      loguniform: *interval
      normal:
        type: object
        additionalProperties: false
        required: [mean, sd]
        properties: {mean: *setting, sd: *setting, min: *setting, max: *setting}
      lognormal:
        type: object
        additionalProperties: false
        required: [mu, sigma]
        properties: {mu: *setting, sigma: *setting, min: *setting, max: *setting}
      exponential: &of_a_rate
        type: object
        additionalProperties: false
        required: [rate]
        properties: {rate: *setting, min: *setting, max: *setting}
      gamma:
        type: object
        additionalProperties: false
        required: [shape, rate]
        properties: {shape: *setting, rate: *setting, min: *setting, max: *setting}
      beta:
        type: object
        additionalProperties: false
        required: [alpha, beta]
        properties: {alpha: *setting, beta: *setting, min: *setting, max: *setting}
      student_t:
        type: object
        additionalProperties: false
        required: [df, loc, scale]
        properties: {df: *setting, loc: *setting, scale: *setting, min: *setting, max: *setting}
      multivariate_normal:
        type: object
        additionalProperties: false
        required: [mean, covariance]
        properties:
          mean: *setting
          covariance: {description: "A list of rows, or `{file}`.", type: [array, object, string]}
      fixed: {description: "A number, a word or a list.", type: [number, string, boolean, array]}
      integer: *interval
      poisson: *of_a_rate
      categorical:
        type: object
        additionalProperties: false
        required: [values]
        properties: {values: {type: array, minItems: 1, items: *word}, probabilities: *setting}
      periodic: *interval
      dirichlet: {type: object, additionalProperties: false, required: [alpha], properties: {alpha: *setting}}
      size: {description: The length of a vector of independent values., type: [integer, string]}
      per: {description: "A column of the observed trials, with a value for each of its labels.", type: string}

  simulator:
    description: The program and its inputs.
    type: object
    required: [command]
    additionalProperties: false
    properties:
      command: {description: The program and its arguments; no shell reads them., $ref: "#/definitions/command"}
      build: {description: A command that runs at first and when its inputs change., $ref: "#/definitions/command"}
      mode: {description: "A process for each run, or long-lived workers.", enum: [process, stream]}
      inputs: {description: What follows the seed on the line of a stream worker., $ref: "#/definitions/words"}
      stdin:
        description: Text with placeholders, or a file of it.
        type: [string, object]
        additionalProperties: false
        properties: {file: {type: string}}
      templates:
        description: Input files with placeholders, by their names in the run's directory.
        type: [object, array, string]
      files: {description: Files to copy into each run's directory., $ref: "#/definitions/words"}
      links: {description: Files to link into each run's directory., $ref: "#/definitions/words"}
      env: {description: "Environment variables, with placeholders.", type: object, additionalProperties: *word}
      substitutions:
        description: Expressions for the fields of PEST templates, or the path of a table of them.
        type: [object, string]
      pre: {description: A command that runs before the program., $ref: "#/definitions/command"}
      post: {description: A command that runs after the program., $ref: "#/definitions/command"}
      exit_codes: {description: Those of a good run., type: [array, integer], items: {type: integer}, default: [0]}
      require: {description: What a good run prints., $ref: "#/definitions/rules"}
      forbid: {description: What a good run never prints., $ref: "#/definitions/rules"}
      timeout: {description: "Such as 500ms, 10s or 2h.", type: [string, number]}
      on_timeout: {enum: [fail, retry], default: fail}
      on_kill: {enum: [fail, retry], default: retry}
      max_output: {description: A longer output fails the run., type: [string, integer], default: 64MB}
      keep:
        description: The streams and files of each run that are kept for other selectors. By default those that selectors read.
        type: [array, string]
        items: {type: string}
      max_kept: {description: "The most that those may take in all, compressed.", type: [string, integer], default: 1GB}
      patience:
        description: For how many runs, or how long, the program may only fail, at first or in an outage.
        anyOf: [{$ref: "#/definitions/count"}, {type: string}]
      scratch: {description: Where the runs' directories are made., type: string}
      version: {description: Stands in for the checksums of the program and its files., $ref: "#/definitions/word"}

  output:
    type: [object, "null"]
    additionalProperties: false
    properties:
      from: &from {description: "stdout, stderr, post, or a file in the run's directory.", type: string}
      find: &find {description: "Text on one line, after which the numbers are.", $ref: "#/definitions/pattern"}
      match: &match {description: Which of several matches., $ref: "#/definitions/match"}
      offset: &offset {description: Lines from the match down to the first row., type: integer}
      rows: &rows {description: How many rows., type: integer}
      until: &until {description: What ends the rows., $ref: "#/definitions/pattern"}
      ignore: &ignore
        description: Lines to pass over.
        anyOf: [&line {$ref: "#/definitions/pattern"}, {type: array, items: *line}]
      column: &column {$ref: "#/definitions/column"}
      key: &key
        description: The rows that have these keys, in this order.
        type: object
        required: [values]
        additionalProperties: false
        properties: {column: *column, values: {}}
      widths: &widths {description: Fixed field widths; the last repeats., type: [array, integer]}
      separator: &separator {description: "One character, or tab.", type: string}
      decimal: &decimal {$ref: "#/definitions/decimal"}
      json: &json {description: A JSONPath., type: string}
      namelist: &namelist {description: A name or group.name., type: string}
      instructions: &instructions {description: A PEST instruction file., type: string}
      binary: &binary
        description: npy, or the type and layout of raw values.
        anyOf:
          - {const: npy}
          - &type {enum: [f64, f32, i8, i16, i32, i64, u8, u16, u32, u64]}
          - type: object
            required: [type]
            additionalProperties: false
            properties:
              type: *type
              endian: {enum: [little, big]}
              after: {description: Text behind which the data begin., type: string}
              record: {description: Which Fortran sequential record., $ref: "#/definitions/match"}
              skip: {description: In bytes., type: integer}
              count: {description: In values., type: integer}
              repeat: {description: Repeat skip and count to the end., type: boolean}
              width: {description: The values in a row., type: integer}
      times: {description: The time or date of each row of values., $ref: "#/definitions/setting"}
      places:
        description: One to three coordinates for each row of values.
        anyOf: [{type: array}, {$ref: "#/definitions/list_in_file"}]
      shape:
        description: "The length of each axis, row by row. [any, k] is a catalogue: any number of rows of k values, in no order."
        type: [integer, array]
        maxItems: 3
        items: {anyOf: [{type: integer}, {const: any}]}
      interpolate:
        description: Onto the observed times. The other keys say where the simulated times are.
        type: object
        required: [at]
        additionalProperties: false
        properties:
          at: {type: [array, string, number, object], additionalProperties: false, properties: *column_of_file}
          reach: *number
          from: *from
          find: *find
          match: *match
          offset: *offset
          rows: *rows
          until: *until
          ignore: *ignore
          column: *column
          key: *key
          widths: *widths
          separator: *separator
          decimal: *decimal
          json: *json
          namelist: *namelist
          instructions: *instructions
          binary: *binary
      length: {description: The number of values from a good run., type: integer}
      min: *number
      max: *number
      sentinel: {description: Values that mark a failed run., type: [number, string, array]}
      noise: {$ref: "#/definitions/noise"}
      discrepancy:
        description: The error of the model itself, as a Gaussian process over the places or times.
        type: object
        additionalProperties: false
        required: [sd, range]
        properties:
          sd: {$ref: "#/definitions/setting"}
          range: {description: "The distance over which it correlates, or `inf`.", $ref: "#/definitions/expression"}
          kernel: {enum: [exponential, matern32, gaussian], default: matern32}
      continues: {description: "Of a prediction: the output whose errors go on into it, or [] for none.", type: [string, array]}
      kind: {$ref: "#/definitions/kind"}

  noise:
    description: The error of the measurement, which simfer adds. A setting is an expression.
    anyOf:
      - {const: poisson}
      - type: object
        minProperties: 1
        maxProperties: 1
        additionalProperties: false
        properties:
          poisson: {type: [object, "null"], maxProperties: 0}
          normal:
            type: object
            additionalProperties: false
            required: [sd]
            properties: {sd: &setting {$ref: "#/definitions/setting"}, ar1: &ar1 {$ref: "#/definitions/ar1"}}
          lognormal:
            type: object
            additionalProperties: false
            required: [sigma]
            properties: {sigma: *setting, ar1: *ar1}
          box_cox:
            type: object
            additionalProperties: false
            required: [lambda, sd]
            properties: {lambda: {$ref: "#/definitions/expression"}, sd: *setting, ar1: *ar1}
          multivariate_normal:
            type: object
            additionalProperties: false
            required: [covariance]
            properties:
              covariance:
                description: A list of rows, or a file.
                type: [array, object, string]
                additionalProperties: false
                properties: {file: {type: string}, decimal: {$ref: "#/definitions/decimal"}, sheet: *sheet, missing: *missing, where: *where}
          binomial:
            type: object
            additionalProperties: false
            required: [n]
            properties: {n: *setting}
          student_t:
            type: object
            additionalProperties: false
            required: [df, scale]
            properties: {df: *setting, scale: *setting, ar1: *ar1}
          negative_binomial:
            type: object
            additionalProperties: false
            required: [dispersion]
            properties: {dispersion: *setting}

  slurm:
    type: object
    required: [jobs]
    additionalProperties: false
    properties:
      jobs: {description: Tasks that run at once., $ref: "#/definitions/count"}
      cpus: {description: CPUs for each task., $ref: "#/definitions/count"}
      workers: {description: Simulations that run at once in each task., $ref: "#/definitions/count"}
      ranks: {description: MPI ranks for each simulation., $ref: "#/definitions/count"}
      partition: *word
      account: *word
      time: *word
      memory: *word
      name: *word
      args: {description: More arguments for sbatch., $ref: "#/definitions/words"}
      setup: {description: "Lines of shell that run first, such as module load.", $ref: "#/definitions/words"}
      allocation: {description: Whether to use the allocation that simfer was started in., type: boolean}

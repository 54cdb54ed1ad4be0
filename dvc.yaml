# The pipeline. Settings are in params.yaml; docs/pipeline.md explains the steps.
# Each stage runs a notebook with papermill and keeps the executed copy under reports/NAME/notebooks.
# Steps that both kinds of task share are written once and merged in with <<.

vars: [stages/submit/files.yaml]

stages:
  simulate:
    matrix:
      data: ${datasets.simulated}
    cmd: python -m stages.runner simulate dataset=${item.data}
    deps: [notebooks/simulate.ipynb, stages/core, stages/read, stages/competitions, stages/prepare, stages/simulate]
    params:
      - simulate.${item.data}
    outs:
      - data/${item.data}
      - reports/${item.data}/notebooks/simulate.ipynb

  prepare:
    matrix:
      data: ${datasets.next_item}
    cmd: python -m stages.runner prepare dataset=${item.data}
    deps:
      - notebooks/prepare.ipynb
      - stages/core
      - stages/read
      - stages/competitions
      - stages/prepare
      - data/${item.data}
    params: [next_item.prepare, next_item.list_length]
    outs:
      - work/${item.data}/prepared
      - work/${item.data}/test_queries
      - reports/${item.data}/notebooks/prepare.ipynb

  retrieve:
    matrix:
      data: ${datasets.next_item}
      model: ${next_item.use.retrievers}
    cmd: python -m stages.runner retrieve dataset=${item.data} model=${item.model}
    deps:
      - notebooks/retrieve.ipynb
      - stages/core
      - stages/read
      - stages/prepare
      - stages/retrieve/shared
      - stages/retrieve/${item.model}.py
      - work/${item.data}/prepared
    params:
      - next_item.retrievers.${item.model}
    outs:
      - work/${item.data}/retrievers/${item.model}
      - reports/${item.data}/notebooks/retrieve-${item.model}.ipynb

  features:
    matrix:
      data: ${datasets.next_item}
    cmd: python -m stages.runner features dataset=${item.data}
    deps:
      - notebooks/features.ipynb
      - stages/core
      - stages/read
      - stages/prepare
      - stages/retrieve
      - stages/features/next_item
      - work/${item.data}/prepared
      - work/${item.data}/test_queries
      - work/${item.data}/retrievers
    params:
      - next_item.use.retrievers
      - next_item.use.blends
      - next_item.use.features
      - next_item.blends
      - next_item.candidates
    outs:
      - work/${item.data}/statistics
      - work/${item.data}/retrieved
      - work/${item.data}/slates
      - reports/${item.data}/notebooks/features.ipynb

  trees: &trees
    matrix:
      task: [next_item]
      data: ${datasets.next_item}
      model: ${next_item.use.trees}
    cmd: python -m stages.runner rank task=${item.task} dataset=${item.data} group=trees model=${item.model}
    deps:
      - notebooks/rank.ipynb
      - stages/core
      - stages/rank/shared
      - stages/rank/trees
      - work/${item.data}/slates
    params:
      - ${item.task}.refit
      - ${item.task}.trees.${item.model}
    outs:
      - work/${item.data}/rankers/trees/${item.model}
      - work/${item.data}/scores/${item.model}
      - reports/${item.data}/notebooks/rank-${item.model}.ipynb

  networks: &networks
    matrix:
      task: [next_item]
      data: ${datasets.next_item}
      model: ${next_item.use.networks}
    cmd: python -m stages.runner rank task=${item.task} dataset=${item.data} group=networks model=${item.model}
    deps:
      - notebooks/rank.ipynb
      - stages/core
      - stages/rank/shared
      - stages/rank/networks
      - work/${item.data}/slates
    params:
      - ${item.task}.refit
      - ${item.task}.networks.${item.model}
    outs:
      - work/${item.data}/rankers/networks/${item.model}
      - work/${item.data}/scores/${item.model}
      - reports/${item.data}/notebooks/rank-${item.model}.ipynb

  stacked: &stacked
    <<: *networks
    matrix:
      task: [next_item]
      data: ${datasets.next_item}
      model: ${next_item.use.stacked}
    deps:
      - notebooks/rank.ipynb
      - stages/core
      - stages/rank
      - work/${item.data}/slates
      - work/${item.data}/rankers/trees
    params:
      - ${item.task}.refit
      - ${item.task}.use.trees
      - ${item.task}.networks.${item.model}

  ensemble: &ensemble
    matrix: &next_item
      task: [next_item]
      data: ${datasets.next_item}
    cmd: python -m stages.runner ensemble task=${item.task} dataset=${item.data}
    deps:
      - notebooks/ensemble.ipynb
      - stages/core
      - stages/read
      - stages/prepare
      - stages/retrieve/shared
      - stages/ensemble
      - guests
      - work/${item.data}/prepared
      - work/${item.data}/slates
      - work/${item.data}/scores
    params: [next_item.use.trees, next_item.use.networks, next_item.use.stacked, next_item.ensemble, next_item.reorder]
    outs:
      - work/${item.data}/ensemble
      - reports/${item.data}/notebooks/ensemble.ipynb

  submit: &submit
    matrix: *next_item
    cmd: python -m stages.runner submit task=${item.task} dataset=${item.data}
    deps:
      - notebooks/submit.ipynb
      - stages/core
      - stages/read
      - stages/competitions
      - stages/submit
      - stages/serve/bundle.py
      - data/${item.data}
      - work/${item.data}/prepared
      - work/${item.data}/retrievers
      - work/${item.data}/statistics
      - work/${item.data}/slates
      - work/${item.data}/rankers
      - work/${item.data}/ensemble
    params:
      - ${item.task}.use
    outs:
      - models/${item.data}
      # The first and the last of one or two files.
      - submissions/${item.data}/${submission_files.next_item[0]}
      - submissions/${item.data}/${submission_files.next_item[-1]}
      - reports/${item.data}/notebooks/submit.ipynb

  score: &score
    matrix: *next_item
    cmd: python -m stages.runner score task=${item.task} dataset=${item.data}
    deps:
      - notebooks/score.ipynb
      - stages/core
      - stages/read
      - stages/competitions
      - stages/score
      - data/${item.data}
      - work/${item.data}/prepared
      - work/${item.data}/retrieved
      - work/${item.data}/slates
      - work/${item.data}/scores
      - work/${item.data}/ensemble
    params: [next_item.use.trees, next_item.use.networks, next_item.use.stacked]
    outs:
      - work/${item.data}/ranks.parquet
      - reports/${item.data}/notebooks/score.ipynb
    metrics:
      - metrics/${item.data}.json: {cache: false}
    plots:
      - metrics/${item.data}.csv: {cache: false, template: stages/score/curves.json, x: n, y: mrr}

  report: &report
    matrix: *next_item
    cmd: python -m stages.runner report task=${item.task} dataset=${item.data}
    deps:
      - notebooks/report.ipynb
      - stages/core
      - stages/read
      - stages/prepare
      - stages/score
      - stages/report
      - work/${item.data}/prepared
      - work/${item.data}/retrieved
      - work/${item.data}/slates
      - work/${item.data}/rankers
      - work/${item.data}/ensemble
      - work/${item.data}/ranks.parquet
    params:
      - ${item.task}
    outs:
      - reports/${item.data}/index.html
      - reports/${item.data}/study
      - reports/${item.data}/notebooks/report.ipynb

  shown_prepare:
    matrix:
      data: ${datasets.shown_list}
    cmd: python -m stages.runner shown_prepare dataset=${item.data}
    deps:
      - notebooks/shown_prepare.ipynb
      - stages/core
      - stages/read
      - stages/competitions
      - stages/prepare
      - data/${item.data}
    params: [shown_list.prepare]
    outs:
      - work/${item.data}/prepared
      - reports/${item.data}/notebooks/shown_prepare.ipynb

  shown_features:
    matrix:
      data: ${datasets.shown_list}
    cmd: python -m stages.runner shown_features dataset=${item.data}
    deps:
      - notebooks/shown_features.ipynb
      - stages/core
      - stages/read
      - stages/prepare
      - stages/features/shown_list
      - work/${item.data}/prepared
    params: [shown_list.use.features]
    outs:
      - work/${item.data}/statistics
      - work/${item.data}/retrieved
      - work/${item.data}/slates
      - reports/${item.data}/notebooks/shown_features.ipynb

  shown_trees:
    <<: *trees
    matrix:
      task: [shown_list]
      data: ${datasets.shown_list}
      model: ${shown_list.use.trees}

  shown_networks:
    <<: *networks
    matrix:
      task: [shown_list]
      data: ${datasets.shown_list}
      model: ${shown_list.use.networks}

  shown_stacked:
    <<: *stacked
    matrix:
      task: [shown_list]
      data: ${datasets.shown_list}
      model: ${shown_list.use.stacked}

  shown_ensemble:
    <<: *ensemble
    matrix: &shown_list
      task: [shown_list]
      data: ${datasets.shown_list}
    params: [shown_list.use.trees, shown_list.use.networks, shown_list.use.stacked, shown_list.ensemble]

  shown_submit:
    <<: *submit
    matrix: *shown_list
    deps:
      - notebooks/submit.ipynb
      - stages/core
      - stages/read
      - stages/competitions
      - stages/submit
      - stages/serve/bundle.py
      - data/${item.data}
      - work/${item.data}/prepared
      - work/${item.data}/statistics
      - work/${item.data}/slates
      - work/${item.data}/rankers
      - work/${item.data}/ensemble
    outs:
      - models/${item.data}
      - submissions/${item.data}/${submission_files.shown_list[0]}
      - submissions/${item.data}/${submission_files.shown_list[-1]}
      - reports/${item.data}/notebooks/submit.ipynb

  shown_score:
    <<: *score
    matrix: *shown_list
    params: [shown_list.use.trees, shown_list.use.networks, shown_list.use.stacked]

  shown_report:
    <<: *report
    matrix: *shown_list

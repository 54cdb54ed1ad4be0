# The pipeline. Settings are in params.yaml; docs/pipeline.md explains the steps.
# Each stage runs a notebook with papermill and keeps the executed copy under reports/NAME/notebooks.
# Its file under work/.fingerprints stands for the notebook, the code that it imports and its libraries' versions.
# Without exec, some shells stay between DVC and the stage, and each stage then imports its libraries anew.
# Steps that both kinds of task share are written once and merged in with <<.

vars:
  - stages/submit/files.yaml
  # For a params.yaml that has no ideas. A matrix runs over their names.
  - next_item: {ideas: {retrievers: {}, features: {}}}
    shown_list: {ideas: {features: {}}}

stages:
  fingerprint:
    cmd: python -m stages.fingerprint
    deps: [notebooks, stages, ideas, constraints.txt]
    params: [datasets, simulate, next_item, shown_list]
    outs:
      # Persisted so that DVC never restores it from an earlier run, which may have had other libraries.
      - work/.fingerprints: {persist: true}

  simulate:
    matrix:
      data: ${datasets.simulated}
    cmd: exec python -m stages.runner simulate dataset=${item.data}
    deps:
      - work/.fingerprints/simulate-${item.data}
    params:
      - simulate.${item.data}
    outs:
      - data/${item.data}
      - reports/${item.data}/notebooks/simulate.ipynb

  prepare:
    matrix:
      data: ${datasets.next_item}
    cmd: exec python -m stages.runner prepare dataset=${item.data}
    deps:
      - work/.fingerprints/prepare
      - data/${item.data}
    params: [next_item.prepare, next_item.list_length]
    outs:
      - work/${item.data}/prepared
      - work/${item.data}/queries
      - work/${item.data}/frames/log
      - reports/${item.data}/notebooks/prepare.ipynb

  explore: &explore
    matrix: &next_item
      task: [next_item]
      data: ${datasets.next_item}
    cmd: exec python -m stages.runner explore_${item.task} dataset=${item.data}
    deps:
      - work/.fingerprints/explore_${item.task}
      - work/${item.data}/prepared/catalogue
      - work/${item.data}/frames/log
    outs:
      - reports/${item.data}/notebooks/explore_${item.task}.ipynb

  retrieve:
    matrix:
      data: ${datasets.next_item}
      model: ${next_item.use.retrievers}
    cmd: exec python -m stages.runner retrieve dataset=${item.data} model=${item.model}
    deps:
      - work/.fingerprints/retrieve-${item.model}
      - work/${item.data}/prepared
      - work/${item.data}/frames/log
    params:
      - next_item.retrievers.${item.model}
    outs:
      - work/${item.data}/retrievers/${item.model}
      - reports/${item.data}/notebooks/retrieve-${item.model}.ipynb

  idea_retrieve:
    matrix:
      data: ${datasets.next_item}
      model: ${next_item.ideas.retrievers}
    cmd: exec python -m stages.runner idea_retrieve dataset=${item.data} model=${item.model}
    deps:
      - work/.fingerprints/idea_retrieve-next_item-${item.model}
      - work/${item.data}/prepared
      - work/${item.data}/queries
      - work/${item.data}/frames/log
    params:
      - next_item.ideas.retrievers.${item.model}
    outs:
      - work/${item.data}/retrievers/${item.model}
      - reports/${item.data}/notebooks/idea_retrieve-${item.model}.ipynb

  candidates:
    matrix:
      data: ${datasets.next_item}
    cmd: exec python -m stages.runner candidates dataset=${item.data}
    deps:
      - work/.fingerprints/candidates
      - work/${item.data}/prepared
      - work/${item.data}/queries
      - work/${item.data}/retrievers
    params: [next_item.use.retrievers, next_item.use.blends, next_item.blends, next_item.candidates]
    outs:
      - work/${item.data}/candidates
      - work/${item.data}/retrieved
      - reports/${item.data}/notebooks/candidates.ipynb

  idea_features: &idea_features
    matrix:
      task: [next_item]
      data: ${datasets.next_item}
      model: ${next_item.ideas.features}
    cmd: exec python -m stages.runner idea_features task=${item.task} dataset=${item.data} model=${item.model}
    deps:
      - work/.fingerprints/idea_features-${item.task}-${item.model}
      - work/${item.data}/prepared
      - work/${item.data}/queries
      - work/${item.data}/frames/log
      - work/${item.data}/candidates
    params:
      - ${item.task}.ideas.features.${item.model}
    outs:
      - work/${item.data}/frames/features/${item.model}
      - reports/${item.data}/notebooks/idea_features-${item.model}.ipynb

  features:
    matrix:
      data: ${datasets.next_item}
    cmd: exec python -m stages.runner features dataset=${item.data}
    deps:
      - work/.fingerprints/features
      - work/${item.data}/prepared
      - work/${item.data}/queries
      - work/${item.data}/frames
      - work/${item.data}/retrievers
      - work/${item.data}/candidates
    params: [next_item.use.features]
    outs:
      - work/${item.data}/statistics
      - work/${item.data}/slates
      - reports/${item.data}/notebooks/features.ipynb

  trees: &trees
    matrix:
      task: [next_item]
      data: ${datasets.next_item}
      model: ${next_item.use.trees}
    cmd: exec python -m stages.runner rank task=${item.task} dataset=${item.data} group=trees model=${item.model}
    deps: &ranking
      - work/.fingerprints/rank-${item.task}-${item.model}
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
    cmd: exec python -m stages.runner rank task=${item.task} dataset=${item.data} group=networks model=${item.model}
    deps: *ranking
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
      - work/.fingerprints/rank-${item.task}-${item.model}
      - work/${item.data}/slates
      - work/${item.data}/rankers/trees

  ensemble: &ensemble
    matrix: *next_item
    cmd: exec python -m stages.runner ensemble task=${item.task} dataset=${item.data}
    deps:
      - work/.fingerprints/ensemble
      - guests
      - work/${item.data}/prepared/catalogue
      - work/${item.data}/candidates/tails
      - work/${item.data}/slates
      - work/${item.data}/scores
    params: [next_item.use.trees, next_item.use.networks, next_item.use.stacked, next_item.ensemble, next_item.reorder]
    outs:
      - work/${item.data}/ensemble
      - reports/${item.data}/notebooks/ensemble.ipynb

  submit: &submit
    matrix: *next_item
    cmd: exec python -m stages.runner submit task=${item.task} dataset=${item.data}
    deps:
      - work/.fingerprints/submit
      - data/${item.data}
      - work/${item.data}/prepared
      - work/${item.data}/frames
      - work/${item.data}/retrievers
      - work/${item.data}/candidates
      - work/${item.data}/statistics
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
    cmd: exec python -m stages.runner score task=${item.task} dataset=${item.data}
    deps:
      - work/.fingerprints/score
      - data/${item.data}
      - work/${item.data}/prepared/catalogue
      - work/${item.data}/candidates/tails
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
    cmd: exec python -m stages.runner report task=${item.task} dataset=${item.data}
    deps:
      - work/.fingerprints/report
      - work/${item.data}/prepared/catalogue
      - work/${item.data}/frames/log
      - work/${item.data}/candidates
      - work/${item.data}/retrieved
      - work/${item.data}/slates
      - work/${item.data}/rankers
      - work/${item.data}/ensemble
      - work/${item.data}/ranks.parquet
      - reports/${item.data}/notebooks/explore_${item.task}.ipynb
      - reports/${item.data}/notebooks/submit.ipynb
    params:
      - ${item.task}
    outs:
      - reports/${item.data}/index.html
      - reports/${item.data}/study
      - reports/${item.data}/notebooks/report.ipynb

  shown_prepare:
    matrix:
      data: ${datasets.shown_list}
    cmd: exec python -m stages.runner shown_prepare dataset=${item.data}
    deps:
      - work/.fingerprints/shown_prepare
      - data/${item.data}
    params: [shown_list.prepare]
    outs:
      - work/${item.data}/prepared
      - work/${item.data}/frames/log
      - reports/${item.data}/notebooks/shown_prepare.ipynb

  shown_explore:
    <<: *explore
    matrix: &shown_list
      task: [shown_list]
      data: ${datasets.shown_list}

  shown_idea_features:
    <<: *idea_features
    matrix:
      task: [shown_list]
      data: ${datasets.shown_list}
      model: ${shown_list.ideas.features}
    deps:
      - work/.fingerprints/idea_features-${item.task}-${item.model}
      - work/${item.data}/prepared
      - work/${item.data}/frames/log

  shown_features:
    matrix:
      data: ${datasets.shown_list}
    cmd: exec python -m stages.runner shown_features dataset=${item.data}
    deps:
      - work/.fingerprints/shown_features
      - work/${item.data}/prepared
      - work/${item.data}/frames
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
    matrix: *shown_list
    deps:
      - work/.fingerprints/ensemble
      - guests
      - work/${item.data}/prepared/catalogue
      - work/${item.data}/slates
      - work/${item.data}/scores
    params: [shown_list.use.trees, shown_list.use.networks, shown_list.use.stacked, shown_list.ensemble]

  shown_submit:
    <<: *submit
    matrix: *shown_list
    deps:
      - work/.fingerprints/submit
      - data/${item.data}
      - work/${item.data}/prepared
      - work/${item.data}/frames
      - work/${item.data}/statistics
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
    deps:
      - work/.fingerprints/score
      - data/${item.data}
      - work/${item.data}/prepared/catalogue
      - work/${item.data}/retrieved
      - work/${item.data}/slates
      - work/${item.data}/scores
      - work/${item.data}/ensemble
    params: [shown_list.use.trees, shown_list.use.networks, shown_list.use.stacked]

  shown_report:
    <<: *report
    matrix: *shown_list
    deps:
      - work/.fingerprints/report
      - work/${item.data}/prepared/catalogue
      - work/${item.data}/frames/log
      - work/${item.data}/slates
      - work/${item.data}/rankers
      - work/${item.data}/ensemble
      - work/${item.data}/ranks.parquet
      - reports/${item.data}/notebooks/explore_${item.task}.ipynb
      - reports/${item.data}/notebooks/submit.ipynb

# A report on a folder of text files: the key words of each file, and of the folder as a whole.

subgraphs:
  # Used twice: for each file, and for the folder. It raises the bar until few enough words pass.
  key_words:
    state:
      fields:
        counts: {type: "dict<string,int>", required: true}
        bar: {type: int, default: 1}
        words: {type: list<string>, default: []}
    entry: select
    nodes:
      select: {handler: words_reaching_bar}
      raise_bar: {set: {bar: "bar + 1"}}
    edges:
      - {from: select, condition: {if: "len(words) > 3", then: raise_bar, else: END}}
      - {from: raise_bar, to: select}

  one_file:
    state:
      fields:
        path: {type: string, required: true}
        counts: {type: "dict<string,int>", default: {}}
        words: {type: list<string>, default: []}
        summary: {type: dict, default: {}}
    entry: count
    nodes:
      count: {handler: count_words, with: {shortest: 5}}
      rank: {subgraph: key_words, projects_in: [counts], projects_out: [words]}
      summarise:
        set: {summary: "{'path': path, 'counts': counts, 'words': words}"}
    edges:
      - {from: count, to: rank}
      - {from: rank, to: summarise}
      - {from: summarise, to: END}

  whole_folder:
    state:
      fields:
        folder: {type: string, required: true}
        paths: {type: list<string>, default: []}
        files: {type: list<dict>, default: [], reducer: append}
        counts: {type: "dict<string,int>", default: {}}
        words: {type: list<string>, default: []}
        report: {type: list<string>, default: []}
    entry: find
    nodes:
      find: {handler: find_texts}
      read:
        fan_out:
          subgraph: one_file
          items_field: paths
          item_field: path
          collect_field: summary
          target_field: files
      total: {handler: add_counts}
      rank: {subgraph: key_words, projects_in: [counts], projects_out: [words]}
      write: {handler: write_report}
    edges:
      - {from: find, to: read}
      - {from: read, to: total}
      - {from: total, to: rank}
      - {from: rank, to: write}
      - {from: write, to: END}

state:
  fields:
    folder: {type: string, default: examples/report/texts}
    report: {type: list<string>, default: []}
entry: survey
nodes:
  survey: {subgraph: whole_folder, projects_in: [folder], projects_out: [report]}
edges:
  - {from: survey, to: END}

# The kit's own best settings. Also undoes every other preset.
next_item.use.retrievers: [popularity, content, transitions, rp3beta, vstan, graph, session_network, gru]

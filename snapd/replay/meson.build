daemon_sources += files('compare.c', 'hunt.c', 'replay.c', 'supply.c', 'watch.c')
subdir('tracer')

daemon_sources += files('compare.c', 'hunt.c', 'replay.c', 'watch.c')
subdir('tracer')

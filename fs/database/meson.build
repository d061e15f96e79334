fs_sources += files('classify.c', 'engines.c', 'in_tree.c')

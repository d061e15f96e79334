foreach target : ['agent', 'image', 'nodes', 'patch', 'project', 'protocol', 'proxy', 'pull', 'recording', 'records', 'refs', 'settings']
  executable(
    'fuzz-' + target,
    files('fuzz.c', target + '.c'),
    dependencies: daemon_dep,
    link_args: '-fsanitize=fuzzer',
  )
endforeach
executable(
  'fuzz-serve',
  files('fuzz.c', 'serve.c'),
  serve_parsers,
  dependencies: [daemon_dep, serve_dep],
  link_args: '-fsanitize=fuzzer',
)

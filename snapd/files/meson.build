pcre2 = dependency('libpcre2-8', version: '>= 10.34')
daemon_sources += files(
  'browse.c',
  'files.c',
  'names.c',
  'search.c',
)

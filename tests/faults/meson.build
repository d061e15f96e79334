# LMDB is linked in whole, since the linker can redirect only the calls that it sees.
lmdb_archive = meson.get_compiler('c').find_library('lmdb', static: true, required: false)
if not lmdb_archive.found()
  warning('liblmdb.a is missing, so the fault tests are not built')
  subdir_done()
endif

link_args = ['-Wl,--whole-archive,-l:liblmdb.a,--no-whole-archive']
foreach name : '''
  malloc calloc realloc strdup fsync fdatasync pwrite pwrite64 write writev ftruncate64
  posix_fallocate64 openat64 renameat unlinkat fstatvfs64 ticker_start log_line log_fields json_loadb nanosleep
'''.split()
  link_args += '-Wl,--wrap=' + name
endforeach

fault_tests = executable(
  'fault-tests',
  files('disk.c', 'seam.c', 'test_failing_calls.c', 'test_power_cuts.c', 'workload.c'),
  test_support,
  link_args: link_args,
  dependencies: [daemon_dep, criterion],
)
test('faults', fault_tests, timeout: 600)

criterion = dependency('criterion', required: false)
if criterion.found()
  test_support = files('unit/driver.c', 'unit/fixture.c')
  unit_tests = executable(
    'unit-tests',
    test_support,
    files(
      'unit/test_array.c',
      'unit/test_base.c',
      'unit/test_btree.c',
      'unit/test_check.c',
      'unit/test_collect.c',
      'unit/test_diff.c',
      'unit/test_files.c',
      'unit/test_json.c',
      'unit/test_lock.c',
      'unit/test_merge_base.c',
      'unit/test_model.c',
      'unit/test_moment.c',
      'unit/test_plan.c',
      'unit/test_sandbox.c',
      'unit/test_thinning.c',
      'unit/test_schema.c',
      'unit/test_store.c',
      'unit/test_undo.c',
      'unit/test_volume.c',
      'unit/tsan_arena.c',
    ),
    dependencies: [daemon_dep, criterion],
  )
  test('unit', unit_tests, timeout: 600)
  subdir('faults')
else
  warning('Criterion is missing, so the unit tests are not built')
endif

if get_option('fuzz')
  subdir('fuzz')
endif

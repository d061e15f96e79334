tracer_sources = files('absent.c')
tracer_arguments = []

compiler = meson.get_compiler('c')
if host_machine.cpu_family() == 'x86_64' and compiler.sizeof('void *') == 8
  # These run inside recorded programs, so they take none of the project's flags, and no sanitizer.
  bare = [
    compiler.cmd_array(),
    ['-O2', '-D_GNU_SOURCE', '-I', meson.project_source_root(), '-fPIC', '-ffreestanding'],
    ['-fno-stack-protector', '-fno-asynchronous-unwind-tables', '-mgeneral-regs-only', '-nostdlib'],
  ]
  matcher = custom_target(
    input: ['exact/matcher.c', 'exact/matcher.ld'],
    output: 'matcher.image',
    depend_files: ['exact/mark.h'],
    command: [bare, '-static', '-Wl,--build-id=none', '-T', '@INPUT1@', '-o', '@OUTPUT@', '@INPUT0@'],
  )
  vdso = custom_target(
    input: ['vdso.c', 'vdso.ld', 'shortcut.c'],
    output: 'vdso.image',
    depend_files: ['../protocol/schedule.h', '../protocol/tape.h', 'shortcut.h', 'track.h'],
    command: [
      bare,
      ['-shared', '-s', '-Wl,--no-undefined,--hash-style=both,--build-id=none'],
      ['-Wl,-soname,linux-vdso.so.1', '-T', '@INPUT1@', '-o', '@OUTPUT@', '@INPUT0@', '@INPUT2@'],
    ],
  )
  tracer_sources = files(
    '../protocol/address.c',
    'calls.c',
    'clocks.c',
    'code_sites.c',
    'counter_trap.c',
    'devices.c',
    'events.c',
    'exact/call_sites.c',
    'exact/cpus.c',
    'exact/culprit.c',
    'exact/file_status.c',
    'exact/files.c',
    'exact/gdb_commands.c',
    'exact/gdb_packets.c',
    'exact/gdb_session.c',
    'exact/gdb_state.c',
    'exact/gdb_traps.c',
    'exact/io_request.c',
    'exact/journal.c',
    'exact/lineage.c',
    'exact/mappings.c',
    'exact/outside.c',
    'exact/patch_site.c',
    'exact/policy.c',
    'exact/ports.c',
    'exact/preempt.c',
    'exact/readings.c',
    'exact/results.c',
    'exact/run_clock.c',
    'exact/samples.c',
    'exact/seek.c',
    'exact/services.c',
    'exact/sends.c',
    'exact/settle.c',
    'exact/shortcuts.c',
    'exact/signals.c',
    'exact/streams.c',
    'exact/syscalls.c',
    'exact/tasks.c',
    'exact/timeouts.c',
    'exact/timers.c',
    'exact/traps.c',
    'exact/turns.c',
    'functions.c',
    'instruction.c',
    'machine.c',
    'program.c',
    'random.c',
    'service_processes.c',
    'sleeps.c',
    'threads.c',
    'tracee.c',
    'tracer.c',
  ) + [matcher, vdso]
  tracer_arguments = [
    '-DMATCHER_IMAGE="@0@"'.format(matcher.full_path()),
    '-DVDSO_IMAGE="@0@"'.format(vdso.full_path()),
  ]
endif

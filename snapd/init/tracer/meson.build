tracer_sources = files('absent.c')
tracer_arguments = []

compiler = meson.get_compiler('c')
if host_machine.cpu_family() == 'x86_64' and compiler.sizeof('void *') == 8
  # It runs inside recorded programs, so it takes none of the project's flags, and no sanitizer.
  vdso = custom_target(
    input: ['vdso.c', 'vdso.ld'],
    output: 'vdso.image',
    depend_files: ['../protocol/tape.h', 'track.h'],
    command: [
      compiler.cmd_array(),
      ['-O2', '-D_GNU_SOURCE', '-I', meson.project_source_root(), '-fPIC', '-ffreestanding'],
      ['-fno-stack-protector', '-fno-asynchronous-unwind-tables', '-mgeneral-regs-only'],
      ['-shared', '-nostdlib', '-s', '-Wl,--no-undefined,--hash-style=both,--build-id=none'],
      ['-Wl,-soname,linux-vdso.so.1', '-T', '@INPUT1@', '-o', '@OUTPUT@', '@INPUT0@'],
    ],
  )
  tracer_sources = files(
    'calls.c',
    'clocks.c',
    'devices.c',
    'events.c',
    'machine.c',
    'program.c',
    'random.c',
    'sleeps.c',
    'threads.c',
    'tracee.c',
    'tracer.c',
  ) + [vdso]
  tracer_arguments = ['-DVDSO_IMAGE="@0@"'.format(vdso.full_path())]
endif

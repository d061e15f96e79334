# What is installed besides the programs and the library.
data = get_option('datadir')
places = {
  'BINDIR': get_option('prefix') / get_option('bindir'),
  'INIT': get_option('prefix') / get_option('libexecdir') / 'snapfs-init',
  'VERSION': meson.project_version(),
}

# systemd looks in share/ of every prefix, but in lib/ only of the system's.
units = (get_option('prefix') == '/usr' ? 'lib' : data) / 'systemd/user'
foreach name, directory : {
  'snapfs.service': units,
  'snapfsd.1': get_option('mandir') / 'man1',
}
  configure_file(input: name + '.in', output: name, configuration: places, install_dir: directory)
endforeach
configure_file(
  input: 'apparmor.in',
  output: 'snapfs.apparmor',
  configuration: places,
  install_dir: apparmor_directory,
)

# Debian's zsh leaves /usr/share/zsh/site-functions out of its path.
on_debian = get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version')
install_data(
  'completions/_snapfs',
  install_dir: data / 'zsh' / (on_debian ? 'vendor-completions' : 'site-functions'),
)
install_data(
  'completions/snapfs.bash',
  rename: 'snapfs',
  install_dir: data / 'bash-completion/completions',
)
install_data('completions/snapfs.fish', install_dir: data / 'fish/vendor_completions.d')

if meson.can_run_host_binaries() and not instrumented
  custom_target(
    'man-pages',
    output: 'man1',
    command: [programs[0], '__manual', '@OUTPUT@'],
    install: true,
    install_dir: get_option('mandir'),
  )
endif

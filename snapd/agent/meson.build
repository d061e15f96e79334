daemon_sources += files(
  'agent.c',
  'forks.c',
  'locate.c',
  'login.c',
  'profile.c',
  'settings.c',
  'withhold.c',
)

# The daemon holds the profiles as a string. Users read the installed copy.
profiles = configuration_data()
profiles.set_quoted('BUILT_IN_PROFILES', import('fs').read('profiles.json').replace('\n', ' '))
configure_file(output: 'built_in_profiles.h', configuration: profiles)
install_data('profiles.json', install_dir: documentation / 'examples')

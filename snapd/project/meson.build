yaml = dependency('yaml-0.1', version: '>= 0.2.2')

daemon_sources += files(
  'devcontainer.c',
  'procfile.c',
  'project.c',
  'project_file.c',
  'project_image.c',
  'project_yaml.c',
  'setting.c',
  'trust.c',
  'yaml_document.c',
)

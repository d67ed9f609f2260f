Checks: >
  clang-diagnostic-*, bugprone-*, performance-*, readability-identifier-naming,
  -bugprone-easily-swappable-parameters, -bugprone-throwing-static-initialization
WarningsAsErrors: '*'
HeaderFilterRegex: 'crates/'
CheckOptions:
  readability-identifier-naming.ClassCase: CamelCase
  readability-identifier-naming.FunctionCase: camelBack

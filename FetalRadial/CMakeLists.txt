slicerMacroBuildScriptedModule(
  NAME FetalRadial
  SCRIPTS FetalRadial.py
  RESOURCES Resources/Icons/FetalRadial.png
  WITH_GENERIC_TESTS
  )

slicerMacroBuildScriptedModule(
  NAME FetalRadial
  SCRIPTS FetalRadial.py
  RESOURCES Resources/Icons/FetalRadial.png Resources/Icons/FetalRadialPhantom.png
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT FetalRadial.py)
endif()

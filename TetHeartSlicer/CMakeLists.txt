slicerMacroBuildScriptedModule(
  NAME TetHeartSlicer
  SCRIPTS TetHeartSlicer.py
  RESOURCES Resources/Icons/TetHeartSlicer.png Resources/Icons/TetHeartSlicerPhantom.png
  WITH_GENERIC_TESTS
  )
slicerMacroBuildScriptedModule(NAME Cardiac4DImport SCRIPTS Cardiac4DImport.py)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT TetHeartSlicer.py)
endif()

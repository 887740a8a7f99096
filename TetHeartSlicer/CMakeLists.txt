slicerMacroBuildScriptedModule(
  NAME TetHeartSlicer
  SCRIPTS TetHeartSlicer.py
  RESOURCES Resources/Icons/TetHeartSlicer.png
  WITH_GENERIC_TESTS
  )
slicerMacroBuildScriptedModule(NAME Cardiac4DImport SCRIPTS Cardiac4DImport.py)

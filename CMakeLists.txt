cmake_minimum_required(VERSION 3.28)

project(Cardiac4D)

# The addresses are copies of Cardiac4D.json's: change them with scripts/set_address.py.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerCardiac4D")
set(EXTENSION_CONTRIBUTORS "The Cardiac4D contributors")
set(EXTENSION_DESCRIPTION "Turns a short-axis cine MRI or a 4D fetal echo into a beating 3D heart, its volume curves \
and its ejection fractions. The images stay on your computer. For research use, not a medical device. \
The trained weights are for non-commercial use only.")
set(EXTENSION_ICONURL "https://example.org/SlicerCardiac4D/raw/main/Resources/Icons/Cardiac4D.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerCardiac4D/raw/main/docs/images/tetheart.png https://example.org/SlicerCardiac4D/raw/main/docs/images/fetal-radial.png")
set(EXTENSION_DEPENDS "PyTorch")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# The engine goes beside the modules, with the weights inside it. Its files are found rather than listed, because
# one that is left off a list works from a checkout and is silently missing from the package.
set(engine "${CMAKE_CURRENT_SOURCE_DIR}/cardiac4d")
set(built_engine "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/cardiac4d")
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${engine}" "${engine}/*.py")
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE "${engine}" "${engine}/*")
list(FILTER resources EXCLUDE REGEX "\\.pyc?$|(^|/)\\.")
ctkMacroCompilePythonScript(
  TARGET_NAME Cardiac4DEngine
  SOURCE_DIR "${engine}"
  SCRIPTS "${scripts}"
  RESOURCES "${resources}"
  DESTINATION_DIR "${built_engine}"
  INSTALL_DIR "${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}"
  )
# pyproject.toml has the version bounds of what the modules install at first use.
add_custom_target(Cardiac4DResources ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory_if_different Resources/Weights "${built_engine}/Resources/Weights"
  COMMAND ${CMAKE_COMMAND} -E copy_directory_if_different Resources/Template "${built_engine}/Resources/Template"
  COMMAND ${CMAKE_COMMAND} -E copy_if_different LICENSE pyproject.toml "${built_engine}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  VERBATIM
  )

add_subdirectory(FetalRadial)
add_subdirectory(TetHeartSlicer)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

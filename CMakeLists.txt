cmake_minimum_required(VERSION 3.28)

project(Cardiac4D)

# The extension's public address. It is not published yet: set this before a release.
set(CARDIAC4D_REPOSITORY "https://example.org/SlicerCardiac4D" CACHE STRING "Address of the public repository")

set(EXTENSION_HOMEPAGE "${CARDIAC4D_REPOSITORY}")
set(EXTENSION_CONTRIBUTORS "The Cardiac4D contributors")
set(EXTENSION_DESCRIPTION "Turns a short-axis cine MRI or a 4D fetal echo into a beating 3D heart, its volume curves \
and its ejection fractions. For research use, not a medical device. \
The trained weights are for non-commercial use only.")
set(EXTENSION_ICONURL "${CARDIAC4D_REPOSITORY}/raw/main/Resources/Icons/Cardiac4D.png")
set(EXTENSION_SCREENSHOTURLS "${CARDIAC4D_REPOSITORY}/raw/main/docs/images/tetheart.png")
set(EXTENSION_DEPENDS "NA")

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
add_custom_target(Cardiac4DWeights ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory_if_different
    "${CMAKE_CURRENT_SOURCE_DIR}/Resources/Weights" "${built_engine}/Resources/Weights"
  VERBATIM
  )

add_subdirectory(FetalRadial)
add_subdirectory(TetHeartSlicer)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

add_subdirectory(ut)

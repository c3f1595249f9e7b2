# Runs `npm ci` in this folder, unless node_modules came from the same lock file. A checkout renews
# the file's date, so it is the content that counts.

set(installed node_modules/.installed-lock.json)
execute_process(COMMAND "${CMAKE_COMMAND}" -E compare_files package-lock.json ${installed}
                RESULT_VARIABLE differs OUTPUT_QUIET ERROR_QUIET)
if(differs)
  execute_process(COMMAND "${NPM}" ci --ignore-scripts --no-audit --no-fund --loglevel=error
                  COMMAND_ERROR_IS_FATAL ANY)
  file(COPY_FILE package-lock.json ${installed})
endif()

/* A log of vLLM or SGLang: its start-up lines, and the periodic ones. Messages are matched wherever
 * they stand in a line, whatever comes before them. */
#ifndef SCENARIOS_IMPORT_LOG_H
#define SCENARIOS_IMPORT_LOG_H

#include "scenarios/import/server.h"

/* Whether the text has a line that log_read() uses. */
bool log_is_known(const char *text);
bool log_read(Server *server, const char *name, const char *text, KvsimError *error);

#endif

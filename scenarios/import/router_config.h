/* A router's own configuration, as the --router that routes as it does. */
#ifndef SCENARIOS_IMPORT_ROUTER_CONFIG_H
#define SCENARIOS_IMPORT_ROUTER_CONFIG_H

#include "scenarios/import/launch_line.h"

/* llm-d's EndpointPickerConfig. */
bool router_config_read_llm_d(Server *server, ServerSource source, const cJSON *config,
                              KvsimError *error);
/* For a manifest that turns llm-d's picker on, and may not configure it. */
void router_config_assume_llm_d(Server *server, ServerSource source);
/* The routerSpec of vLLM's production stack. */
bool router_config_read_production_stack(Server *server, ServerSource source, const cJSON *spec,
                                         KvsimError *error);
/* The launch line of Dynamo's frontend, or of SGLang's or vLLM's router. Sets `*found` if the
 * script has one. */
bool router_config_read_script(Server *server, ServerSource source, const ShellScript *script,
                               bool *found, KvsimError *error);

#endif

/* A router's own configuration, as the --router that routes as it does. */
#ifndef SCENARIOS_IMPORT_ROUTER_CONFIG_H
#define SCENARIOS_IMPORT_ROUTER_CONFIG_H

#include "scenarios/import/server.h"

/* llm-d's EndpointPickerConfig. */
bool router_config_read_llm_d(Server *server, ServerSource source, const cJSON *config,
                              KvsimError *error);
/* For a manifest that turns llm-d's picker on, and may not configure it. */
void router_config_assume_llm_d(Server *server, ServerSource source);
/* The routerSpec of vLLM's production stack. */
bool router_config_read_production_stack(Server *server, ServerSource source, const cJSON *spec,
                                         KvsimError *error);

#endif

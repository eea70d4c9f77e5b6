/* A server's true KV pool: puts it in the scenario, beside kvsim's estimate, and tells the GPU by
 * it. */
#ifndef ANALYSIS_STUDIES_IMPORT_POOL_H
#define ANALYSIS_STUDIES_IMPORT_POOL_H

#include "scenarios/import/server.h"

/* Adds "pools" to the result: for each role that has one, "role", "from", "kv_blocks",
 * "block_size", "logged_tokens" and, given a model and a GPU, "estimated_kv_blocks". */
bool import_pools(Server *server, cJSON *result, KvsimError *error);
/* The longest request that the server takes: its --max-model-len, or else its model's. */
double import_context_tokens(const Server *server);

#endif

/* What is known of a running server, gathered from the files that it left behind. Every value keeps
 * the name of its source. Only values of kvsim's own options are kept, so no secret gets in. */
#ifndef SCENARIOS_IMPORT_SERVER_H
#define SCENARIOS_IMPORT_SERVER_H

#include "scenarios/parse/notes.h"
#include "scenarios/parse/scenario.h"
#include "sim/base/text.h"

/* Of two sources that disagree, the later in this list is believed. */
typedef enum {
    TRUST_ASSUMED,
    TRUST_MANIFEST, /* what was meant to run */
    TRUST_RUNNING,  /* a log, or metrics */
    TRUST_USER
} Trust;

typedef struct {
    const char *name; /* a file, or why it was assumed */
    Trust trust;
    bool of_prefillers;
} ServerSource;

typedef struct {
    const char *key; /* of a scenario */
    const cJSON *value;
    ServerSource source;
    bool from_launch_line; /* so a role whose own line lacks it has the default */
} ServerSetting;

/* One engine's KV pool as a source states it. What it does not state is 0. */
typedef struct {
    const char *source;
    double blocks; /* with vLLM's null block */
    double tokens, bytes_per_gpu;
    double gpu_memory_bytes;
} ServerPool;

typedef struct {
    bool has_launch_line;
    bool is_decode_only; /* of the first role */
    /* SGLang's --dp-size, where its ranks share nothing and so are replicas; otherwise 0. */
    double replicas_per_pod;
    ServerPool logged_pool, scraped_pool;
} ServerRole;

typedef struct {
    Arena *arena;
    Notes notes;
    Sentences assumptions, lacks;
    VECTOR(ServerSetting) settings;
    ServerRole roles[2]; /* by `of_prefillers` */
    const char *version, *version_source;
    const char *model_name, *model_source; /* as the server calls it, safe to show */
    cJSON *served_names;                   /* other names of the model, as keys */
    cJSON *measured; /* what `validate` shows a replay beside: the scenario's "server_metrics" */
} Server;

NEVER_NULL Server *server_create(Arena *arena);

/* Keeps the more trusted value, or else the earlier, and warns if two files disagree. */
void server_set_json(Server *server, ServerSource source, const char *key, const cJSON *value);
/* The same for a value as it would be typed, which must be valid for the option. */
bool server_set(Server *server, ServerSource source, const char *option, const char *text,
                KvsimError *error);
bool server_set_number(Server *server, ServerSource source, const char *option, double value,
                       KvsimError *error);
/* Each option that a user or a launch line has set in the scenario, but for the model. */
void server_set_options(Server *server, ServerSource source, const Scenario *scenario);

ServerSetting *server_setting(const Server *server, const char *key, bool of_prefillers);
/* Of the first role. */
double server_number(const Server *server, const char *key, double if_unset);
const char *server_text(const Server *server, const char *key, const char *if_unset);

/* Chooses --engine by vLLM's version, such as "v0.19.0". A text that is no version is ignored. */
void server_set_vllm_version(Server *server, ServerSource source, const char *version);

/* The catalogue's name for a model, or the path of its config on this machine; or NULL. */
const char *model_option_of(Arena *arena, const char *name);
/* Whether the name is that of the server's model, or there is none yet. */
bool server_has_model(const Server *server, const char *name);
/* Fails if another file has named a model that is known to be another. */
bool server_set_model(Server *server, ServerSource source, const char *name, KvsimError *error);

void server_assume(Server *server, const char *format, ...) PRINTF_LIKE(2, 3);
void server_lacks(Server *server, const char *format, ...) PRINTF_LIKE(2, 3);

/* The settings as a scenario file. */
NEVER_NULL cJSON *server_scenario(Arena *arena, const Server *server);

#endif

/* Charts and operators nest a server's container in many ways, so the whole document is searched,
 * and what stands above a container (its replicas, role, model and GPU) is handed down to it. */
#include "scenarios/import/manifest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/import/container.h"
#include "scenarios/import/gpu_label.h"
#include "scenarios/import/operators.h"
#include "scenarios/import/router_config.h"
#include "scenarios/parse/words.h"
#include "traces/text/yaml.h"

enum {
    MAX_SERVERS = 1000,
    MAX_EMBEDDED_DOCUMENTS = 16
};

/* ---- One server ---- */

static cJSON *flags_around(Arena *arena, const Surroundings *around)
{
    static const char *const sizes[][2] = {{"tensor", "tensor-parallel-size"},
                                           {"data", "data-parallel-size"},
                                           {"pipeline", "pipeline-parallel-size"},
                                           {"expert", "enable-expert-parallel"}};
    cJSON *flags = json_object(arena);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        json_add_copy(arena, flags, sizes[i][1], json_at(around->parallelism, sizes[i][0]));
    }
    return flags;
}

/* A further node of a replica that spans several. */
static bool is_follower(const LaunchLine *line)
{
    const char *node = launch_line_value(line, "node-rank");
    const char *rank = launch_line_value(line, "data-parallel-start-rank");
    return launch_line_value(line, "headless") != NULL ||
           (node != NULL && strtol(node, NULL, 10) > 0) ||
           (rank != NULL && strtol(rank, NULL, 10) > 0);
}

/* One file's groups of servers, such as a Deployment in each zone, add up. */
static bool set_replicas(ManifestReader *reader, const LaunchLine *line, const Surroundings *around)
{
    Server *server = reader->server;
    const bool of_prefillers = line->source.of_prefillers;
    cJSON **groups = &reader->groups[of_prefillers];
    ServerSetting *known =
        server_setting(server, of_prefillers ? "prefill_replicas" : "replicas", false);
    double replicas = around->replicas;
    if (isnan(replicas) || (*groups != NULL && is_follower(line))) {
        return true;
    }
    if (around->group != NULL && !is_follower(line) &&
        cJSON_GetObjectItemCaseSensitive(*groups, around->group) == NULL) {
        if (*groups != NULL && known != NULL && known->source.name == reader->name) {
            replicas += known->value->valuedouble;
            known->source.trust = TRUST_ASSUMED;
            server_assume(
                server,
                "%s starts several groups of servers, which are taken to share the traffic.",
                reader->name);
        }
        *groups = *groups != NULL ? *groups : json_object(server->arena);
        json_add_bool(server->arena, *groups, around->group, true);
    }
    return server_set_number(server, (ServerSource){reader->name, TRUST_MANIFEST, false},
                             of_prefillers ? "prefill-replicas" : "replicas", replicas,
                             reader->error);
}

static bool set_surroundings(ManifestReader *reader, const LaunchLine *line,
                             const Surroundings *around)
{
    Server *server = reader->server;
    const bool of_prefillers = line->source.of_prefillers;
    const char *gpu = around->gpu != NULL ? gpu_of_label(server->arena, around->gpu) : NULL;
    if (around->gpu != NULL && gpu == NULL && server_setting(server, "gpu", false) == NULL) {
        notes_warn(&server->notes,
                   "%s asks for nodes of type %.60s, whose GPU is not in the catalogue.",
                   reader->name, around->gpu);
    }
    reader->pods[of_prefillers] += around->is_pod;
    return (around->model == NULL ||
            server_set_model(server, line->source, around->model, reader->error)) &&
           (gpu == NULL || server_set(server, line->source, "gpu", gpu, reader->error)) &&
           set_replicas(reader, line, around);
}

/* Later flags win: the chart's, then the --config file's, and then the container's own. */
static bool apply_line(ManifestReader *reader, const LaunchLine *own, const Surroundings *around)
{
    Server *server = reader->server;
    Arena *arena = server->arena;
    const char *path = launch_line_value(own, "config");
    ServerConfigFile *config = path != NULL ? config_file_named(reader->configs, path) : NULL;
    LaunchLine line = *own;
    size_t first_flag = 0;
    line.arguments = (ShellWords){0};
    while (first_flag < own->arguments.count && !word_is_flag(own->arguments.items[first_flag])) {
        VECTOR_PUSH(arena, &line.arguments, own->arguments.items[first_flag++]);
    }
    launch_line_add_map(arena, &line, flags_around(arena, around), false);
    launch_line_add_map(arena, &line, around->flags, true);
    const char *tensor =
        launch_line_value(own, own->is_sglang ? "tp-size" : "tensor-parallel-size");
    if (tensor != NULL && strchr(tensor, '$') != NULL && around->gpus >= 1) {
        VECTOR_PUSH(arena, &line.arguments,
                    text_format(arena, "--tensor-parallel-size=%.0f", around->gpus));
        server_assume(server, "%s asks for %.0f GPUs, which is taken as its tensor parallelism.",
                      reader->name, around->gpus);
    }
    if (config != NULL) {
        config->used = true;
        config_file_add_flags(server, &line, config);
    } else if (path != NULL) {
        server_lacks(server, "%s starts the server with --config: import that file too.",
                     reader->name);
    }
    for (size_t i = first_flag; i < own->arguments.count; i++) {
        VECTOR_PUSH(arena, &line.arguments, own->arguments.items[i]);
    }
    bool applied = false;
    reader->found = true;
    return (++reader->servers <= MAX_SERVERS ||
            FAIL(reader->error, "%s has more servers than the limit of %d", reader->name,
                 MAX_SERVERS)) &&
           launch_line_apply(server, &line, &applied, reader->error) &&
           (!applied || set_surroundings(reader, &line, around));
}

static double gpus_asked_by(const cJSON *container)
{
    const cJSON *limits = json_at(container, "resources.limits");
    const cJSON *count = cJSON_GetObjectItemCaseSensitive(limits, "nvidia.com/gpu");
    const char *text =
        yaml_text(count != NULL ? count : cJSON_GetObjectItemCaseSensitive(limits, "amd.com/gpu"));
    return text != NULL ? strtod(text, NULL) : 0;
}

bool manifest_read_container(ManifestReader *reader, const cJSON *container, bool implied,
                             Surroundings around)
{
    Server *server = reader->server;
    LaunchLine line = {.source = {reader->name, TRUST_MANIFEST, around.of_prefillers}};
    ShellScript script;
    if (!container_script(server->arena, container, implied, &script, &line.variables,
                          reader->error)) {
        error_prefix(reader->error, "%s", reader->name);
        return false;
    }
    if (!launch_line_find(server->arena, &script, &line)) {
        return router_config_read_script(server,
                                         (ServerSource){reader->name, TRUST_MANIFEST, false},
                                         &script, &reader->found, reader->error);
    }
    /* LMCache's images carry its own version. */
    const char *image = json_string_at(container, "image", "");
    const char *tag = strstr(image, "vllm-openai") != NULL && strstr(image, "lmcache/") == NULL
                          ? strrchr(image, ':')
                          : NULL;
    if (tag != NULL) {
        server_set_vllm_version(server, line.source, tag + 1);
    }
    around.gpus = gpus_asked_by(container);
    return around.replicas == 0 || apply_line(reader, &line, &around);
}

/* ---- The search ---- */

/* A name that mentions one phase, and not both, settles the role of what lies below it. */
static void note_role_in(const char *name, Surroundings *around)
{
    const bool prefills = name != NULL &&
                          (strstr(name, "prefill") != NULL || strstr(name, "Prefill") != NULL) &&
                          strstr(name, "chunked") == NULL;
    const bool decodes =
        name != NULL && (strstr(name, "decode") != NULL || strstr(name, "Decode") != NULL);
    around->of_prefillers = prefills != decodes ? prefills : around->of_prefillers;
}

static void look_around(const cJSON *node, Surroundings *around)
{
    const char *kind = json_string_at(node, "kind", NULL);
    if (kind != NULL) {
        around->is_pod = strcmp(kind, "Pod") == 0;
        around->gpu = gpu_label_in(node);
        const bool is_group = words_include("Deployment StatefulSet LeaderWorkerSet", ' ', kind);
        around->group = is_group ? json_string_at(node, "metadata.name", NULL) : NULL;
        around->replicas = is_group && json_at(node, "spec.selector") != NULL ? 1 : NAN;
    }
    around->replicas =
        yaml_number_at(node, "replicas", yaml_number_at(node, "deploy.replicas", around->replicas));
    const char *role = yaml_text(
        cJSON_GetObjectItemCaseSensitive(json_at(node, "metadata.labels"), "llm-d.ai/role"));
    note_role_in(node->string, around);
    note_role_in(json_string_at(node, "name", NULL), around);
    note_role_in(json_string_at(node, "metadata.name", NULL), around);
    around->of_prefillers = role != NULL ? strcmp(role, "prefill") == 0 : around->of_prefillers;
}

static bool search(ManifestReader *reader, const cJSON *node, Surroundings around);

/* A ConfigMap or a chart's values may hold the router's configuration as text. */
static bool search_text(ManifestReader *reader, const cJSON *node, Surroundings around)
{
    const char *text = node->valuestring;
    cJSON *documents = NULL;
    if (strstr(text, "kind: EndpointPickerConfig") == NULL ||
        ++reader->embedded_documents > MAX_EMBEDDED_DOCUMENTS) {
        return true;
    }
    return yaml_parse(reader->server->arena, reader->name, text, strlen(text), &documents,
                      reader->error) &&
           search(reader, documents, around);
}

static bool read_known_object(ManifestReader *reader, const cJSON *node, Surroundings around,
                              bool *known)
{
    const ServerSource source = {reader->name, TRUST_MANIFEST, false};
    const char *kind = json_string_at(node, "kind", "");
    *known = true;
    if (strcmp(kind, "EndpointPickerConfig") == 0) {
        reader->found = true;
        return router_config_read_llm_d(reader->server, source, node, reader->error);
    }
    if (cJSON_IsString(json_at(node, "routingLogic"))) {
        return router_config_read_production_stack(reader->server, source, node, reader->error);
    }
    if (!operators_read(reader, node, around, known)) {
        return false;
    }
    if (*known) { /* KServe's router may hold llm-d's configuration */
        const cJSON *router = json_at(node, "spec.router");
        return router == NULL || search(reader, router, around);
    }
    *known = cJSON_IsString(json_at(node, "image")) || json_at(node, "command") != NULL ||
             json_at(node, "args") != NULL;
    return !*known || manifest_read_container(reader, node, false, around);
}

static bool search(ManifestReader *reader, const cJSON *node, Surroundings around)
{
    bool known = false;
    if (cJSON_IsString(node)) {
        return search_text(reader, node, around);
    }
    if (cJSON_IsObject(node)) {
        look_around(node, &around);
        if (!read_known_object(reader, node, around, &known)) {
            return false;
        }
    }
    /* A replica that spans nodes is described by its leader. */
    const bool has_leader = json_at(node, "leaderTemplate") != NULL;
    for (const cJSON *item = known ? NULL : node->child; item != NULL; item = item->next) {
        const char *key = item->string != NULL ? item->string : "-";
        if (!words_include("initContainers metadata status", ' ', key) &&
            !(has_leader && strcmp(key, "workerTemplate") == 0) && !search(reader, item, around)) {
            return false;
        }
    }
    return true;
}

static void add_config_maps(Server *server, const char *name, const cJSON *documents,
                            ServerConfigFiles *configs)
{
    const cJSON *document = NULL;
    cJSON_ArrayForEach (document, documents) {
        const bool is_map = strcmp(json_string_at(document, "kind", ""), "ConfigMap") == 0;
        const cJSON *data = is_map ? json_at(document, "data") : NULL;
        for (const cJSON *item = data != NULL && cJSON_IsObject(data) ? data->child : NULL;
             item != NULL && configs->count < MAX_EMBEDDED_DOCUMENTS; item = item->next) {
            cJSON *inner = NULL;
            if (cJSON_IsString(item) && strstr(item->string, ".y") != NULL &&
                strchr(item->valuestring, '*') == NULL && /* aliases would multiply the limits */
                yaml_parse(server->arena, name, item->valuestring, strlen(item->valuestring),
                           &inner, &(KvsimError){0}) &&
                config_file_is_known(server->arena, inner->child)) {
                VECTOR_PUSH(server->arena, configs,
                            (ServerConfigFile){name, item->string, inner->child, false});
            }
        }
    }
}

static void note_autoscalers(const ManifestReader *reader, const cJSON *documents)
{
    const cJSON *document = NULL;
    cJSON_ArrayForEach (document, documents) {
        const char *target = json_string_at(document, "spec.scaleTargetRef.name", "");
        if (cJSON_GetObjectItemCaseSensitive(reader->groups[0], target) != NULL ||
            cJSON_GetObjectItemCaseSensitive(reader->groups[1], target) != NULL) {
            notes_warn(&reader->server->notes,
                       "%s has an autoscaler, so its count of replicas may not be what ran. Give "
                       "--replicas, or import the metrics of every pod.",
                       reader->name);
        }
    }
}

bool manifest_read(Server *server, const char *name, const cJSON *documents,
                   ServerConfigFiles *configs, bool *found, KvsimError *error)
{
    ManifestReader reader = {.server = server, .name = name, .configs = configs, .error = error};
    const size_t configs_before = configs->count;
    add_config_maps(server, name, documents, configs);
    if (!search(&reader, documents,
                (Surroundings){.replicas = NAN, .gpu = gpu_label_in(documents)})) {
        return false;
    }
    note_autoscalers(&reader, documents);
    *found = reader.found || configs->count > configs_before;
    /* Pods count only where nothing states how many there should be. */
    const ServerSource counted = {name, TRUST_ASSUMED, false};
    return (reader.pods[0] == 0 ||
            server_set_number(server, counted, "replicas", reader.pods[0], error)) &&
           (reader.pods[1] == 0 ||
            server_set_number(server, counted, "prefill-replicas", reader.pods[1], error));
}

/* Some of an engine's settings are variables. */
static const char *exports_of(Arena *arena, const ShellScript *script)
{
    Text exports = {.arena = arena};
    for (size_t i = 0; i < script->assignments.count; i++) {
        const char *word = script->assignments.items[i];
        if (text_starts_with(word, "VLLM_USE_") || text_starts_with(word, "LMCACHE_")) {
            const int name_length = (int)strcspn(word, "=");
            text_add(&exports, "export %.*s=%s\n", name_length, word,
                     shell_quoted(arena, word + name_length + 1));
        }
    }
    return exports.bytes;
}

static const char *port_of(const LaunchLine *line)
{
    const char *port = launch_line_value(line, "port");
    return port != NULL ? port : "";
}

/* A script's lines start several servers if they differ in their ports. Otherwise they are
 * alternatives, and the first is taken. */
static bool apply_lines(ManifestReader *reader, const ShellScript *script, const LaunchLine *first)
{
    Arena *arena = reader->server->arena;
    VECTOR(LaunchLine) lines = {0};
    bool ports_differ = false;
    for (size_t i = 0; i < script->commands.count && lines.count <= MAX_SERVERS; i++) {
        ShellScript rest = {.commands = {.items = script->commands.items + i, .count = 1}};
        if (launch_line_find(arena, &rest, &(LaunchLine){0})) {
            LaunchLine line = {.source = first->source, .variables = first->variables};
            rest.commands.count = script->commands.count - i;
            launch_line_find(arena, &rest, &line);
            VECTOR_PUSH(arena, &lines, line);
            ports_differ |= strcmp(port_of(&line), port_of(first)) != 0;
        }
    }
    if (!ports_differ && lines.count > 1) {
        server_assume(reader->server, "%s has several launch lines, and the first is taken.",
                      reader->name);
    }
    bool good = ports_differ || apply_line(reader, first, &(Surroundings){.replicas = NAN});
    for (size_t i = 0; ports_differ && good && i < lines.count; i++) {
        good = apply_line(reader, &lines.items[i],
                          &(Surroundings){.replicas = 1, .group = port_of(&lines.items[i])});
    }
    return good;
}

bool manifest_read_script(Server *server, const char *name, const char *text,
                          ServerConfigFiles *configs, bool *found, KvsimError *error)
{
    ManifestReader reader = {.server = server, .name = name, .configs = configs, .error = error};
    LaunchLine line = {.source = {name, TRUST_MANIFEST, false}};
    ShellScript script = {0};
    *found = shell_script_split(server->arena, text, &script, &(KvsimError){0}) &&
             launch_line_find(server->arena, &script, &line);
    const char *image = strstr(text, "vllm/vllm-openai:");
    if (*found && image != NULL) {
        server_set_vllm_version(server, line.source, strchr(image, ':') + 1);
    }
    line.variables = exports_of(server->arena, &script);
    return (!*found || apply_lines(&reader, &script, &line)) &&
           router_config_read_script(server, line.source, &script, found, error);
}

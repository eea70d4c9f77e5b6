#include "scenarios/import/launch_line.h"

#include <string.h>

#include "scenarios/launch/launch.h"
#include "scenarios/parse/files.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

void launch_line_add_map(Arena *arena, LaunchLine *line, const cJSON *map, bool keeps_false)
{
    ShellWords *words = &line->arguments;
    for (const cJSON *item = cJSON_IsObject(map) ? map->child : NULL; item != NULL;
         item = item->next) {
        const bool negated = text_starts_with(item->string, "no-");
        if (cJSON_IsNull(item) || (cJSON_IsFalse(item) && (!keeps_false || negated)) ||
            (cJSON_IsArray(item) && item->child == NULL)) {
            continue;
        }
        VECTOR_PUSH(arena, words,
                    text_format(arena, "--%s%s", cJSON_IsFalse(item) ? "no-" : "", item->string));
        for (const cJSON *value = cJSON_IsArray(item) ? item->child : item;
             value != NULL && !cJSON_IsBool(value); value = value != item ? value->next : NULL) {
            VECTOR_PUSH(arena, words,
                        value->valuestring != NULL ? value->valuestring
                                                   : json_print(arena, value, false));
        }
    }
}

static bool is_flag_named(const char *word, const char *flag)
{
    size_t i = 0;
    if (!text_starts_with(word, "--")) {
        return false;
    }
    for (word += 2; flag[i] != '\0'; i++) {
        if (word[i] != flag[i] && !(word[i] == '_' && flag[i] == '-')) {
            return false;
        }
    }
    return word[i] == '\0' || word[i] == '=';
}

const char *launch_line_value(const LaunchLine *line, const char *flag)
{
    const ShellWords *words = &line->arguments;
    for (size_t i = words->count; i-- > 0;) {
        if (is_flag_named(words->items[i], flag)) {
            const char *equals = strchr(words->items[i], '=');
            const bool has_next = i + 1 < words->count && !word_is_flag(words->items[i + 1]);
            return equals != NULL ? equals + 1 : (has_next ? words->items[i + 1] : "");
        }
    }
    return NULL;
}

bool flag_is_sglang_only(const char *name)
{
    return words_include(
        "model-path tp-size tp dp-size ep-size pp-size page-size mem-fraction-static "
        "context-length "
        "chunked-prefill-size max-running-requests max-total-tokens disable-radix-cache",
        ' ', name);
}

bool text_names_an_engine(const char *text)
{
    return strstr(text, "vllm") != NULL || strstr(text, "sglang") != NULL ||
           strstr(text, "dynamo.") != NULL;
}

/* The place after the program's name, or 0. */
static size_t first_argument(const ShellWords *words, bool *is_sglang)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = path_base(words->items[i]);
        const char *before = i > 0 ? path_base(words->items[i - 1]) : "";
        const bool serves = strcmp(word, "serve") == 0;
        *is_sglang = words_include("sglang.launch_server dynamo.sglang", ' ', word) ||
                     (serves && strcmp(before, "sglang") == 0);
        if (*is_sglang || (serves && strcmp(before, "vllm") == 0) ||
            strcmp(word, "dynamo.vllm") == 0 || text_starts_with(word, "vllm.entrypoints") ||
            (text_starts_with(word, "vllm-openai") && i + 1 < words->count &&
             !words_include("vllm serve python python3 -c", ' ', words->items[i + 1]))) {
            return i + 1;
        }
    }
    return 0;
}

static bool find_in_commands(Arena *arena, const ShellScript *script, LaunchLine *line)
{
    bool found = false;
    for (size_t i = 0; i < script->commands.count; i++) {
        const ShellWords *words = &script->commands.items[i].words;
        const size_t first = found ? 0 : first_argument(words, &line->is_sglang);
        /* A manifest's lines often lack their backslashes. */
        if (found && !word_is_flag(words->items[0])) {
            break;
        }
        found |= first > 0;
        for (size_t k = first; found && k < words->count; k++) {
            VECTOR_PUSH(arena, &line->arguments, words->items[k]);
        }
    }
    return found;
}

/* The line may also be one word that is given to `eval` or `sh -c`, with arguments after it. */
bool launch_line_find(Arena *arena, const ShellScript *script, LaunchLine *line)
{
    if (find_in_commands(arena, script, line)) {
        return true;
    }
    for (size_t i = 0; i < script->commands.count; i++) {
        const ShellWords *words = &script->commands.items[i].words;
        for (size_t k = 1; k < words->count; k++) {
            ShellScript inner;
            if (words_include("eval -c -lc", ' ', words->items[k - 1]) &&
                shell_script_split(arena, words->items[k], &inner, &(KvsimError){0}) &&
                find_in_commands(arena, &inner, line)) {
                while (++k < words->count) {
                    VECTOR_PUSH(arena, &line->arguments, words->items[k]);
                }
                return true;
            }
        }
    }
    return false;
}

/* Under any spelling that --vllm-args would take. The path is the server's, not one to open here.
 */
static bool names_config_file(Arena *arena, const char *word)
{
    const char *name = word + strspn(word, "-");
    name = text_copy(arena, name, strcspn(name, ".="));
    return word_is_flag(word) && words_include("conf confi config no-config", ' ', name);
}

/* A wrapper's own flags, as vLLM spells them; "" for one that is read here or has no bearing. */
static const char *unwrapped(Arena *arena, const LaunchLine *line, const char *word)
{
    static const char *const flags[][2] = {{"model-id", "--model"},     {"model-dir", ""},
                                           {"model-name", ""},          {"backend", ""},
                                           {"disaggregation-mode", ""}, {"is-prefill-worker", ""},
                                           {"is-decode-worker", ""}};
    for (size_t i = 0; i < COUNT_OF(flags) && !line->is_sglang; i++) {
        if (is_flag_named(word, flags[i][0])) {
            return flags[i][1][0] == '\0'
                       ? ""
                       : text_format(arena, "%s%s", flags[i][1], word + strcspn(word, "="));
        }
    }
    return names_config_file(arena, word) || words_include("-- $@", ' ', word) ? "" : word;
}

static bool is_secret_flag(const char *word)
{
    return strchr(word, '=') == NULL &&
           (is_flag_named(word, "api-key") || is_flag_named(word, "admin-api-key") ||
            is_flag_named(word, "hf-token"));
}

/* The line as a shell would be given it, less each flag whose value is still a variable. */
static const char *text_of(Server *server, const LaunchLine *line)
{
    Arena *arena = server->arena;
    const ShellWords *words = &line->arguments;
    Text text = {.arena = arena};
    text_add(&text, "%s%s", line->variables != NULL ? line->variables : "",
             line->is_sglang ? "python -m sglang.launch_server" : "vllm serve");
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const bool takes_next = word_is_flag(word) && strchr(word, '=') == NULL &&
                                i + 1 < words->count && !word_is_flag(words->items[i + 1]);
        /* A key may start with a dash, and would then be reported as an unknown flag. */
        if (i > 0 && strncmp(word, "--", 2) != 0 && is_secret_flag(words->items[i - 1])) {
            text_add(&text, " hidden");
            continue;
        }
        word = unwrapped(arena, line, word);
        if (word[0] == '\0' && words->items[i][0] != '\0') {
            i += takes_next;
        } else if (strchr(takes_next ? words->items[i + 1] : word, '$') == NULL) {
            text_add(&text, " %s", shell_quoted(arena, word));
        } else {
            const char *name = word + strspn(word, "-");
            name = text_copy(arena, name, strcspn(name, "="));
            const Option *option = word_is_flag(word) ? option_find(name) : NULL;
            if (!word_is_flag(word) || option != NULL || flag_is_sglang_only(name) ||
                words_include("pp dp", ' ', name)) {
                server_lacks(
                    server, "%s leaves %s to a variable that it does not set.", line->source.name,
                    word_is_flag(word) ? text_format(arena, "--%.60s", name) : "an argument");
            }
            i += takes_next;
        }
    }
    return text.bytes;
}

static void note_role(Server *server, LaunchLine *line)
{
    const char *mode = launch_line_value(line, "disaggregation-mode");
    const char *transfer = launch_line_value(line, "kv-transfer-config");
    mode = mode != NULL ? mode : "";
    transfer = transfer != NULL ? transfer : "";
    line->source.of_prefillers |= strcmp(mode, "prefill") == 0 ||
                                  strstr(transfer, "kv_producer") != NULL ||
                                  launch_line_value(line, "is-prefill-worker") != NULL;
    ServerRole *role = &server->roles[line->source.of_prefillers];
    role->has_launch_line = true;
    role->is_decode_only |= strcmp(mode, "decode") == 0 ||
                            strstr(transfer, "kv_consumer") != NULL ||
                            strstr(transfer, "Nixl") != NULL;
}

/* A file's own name for a model may be a folder on the server, and the served name the real one. */
static bool take_models(Server *server, const LaunchLine *line, Scenario *scenario,
                        KvsimError *error)
{
    const char *model = scenario_text(scenario, "model");
    const char *served = launch_line_value(line, "served-model-name");
    const char *draft = scenario_text(scenario, "draft-model");
    if (model != NULL && !server_set_model(server, line->source, model, error)) {
        return false;
    }
    if (served != NULL && served[0] != '\0' && strchr(served, '$') == NULL) {
        if (server_setting(server, "model", false) == NULL &&
            !server_set_model(server, line->source, served, error)) {
            return false;
        }
        json_add_bool(server->arena, server->served_names, served, true);
    }
    const char *known_draft = draft != NULL ? model_option_of(server->arena, draft) : NULL;
    if (draft != NULL && known_draft == NULL) {
        server_lacks(server, "The draft model is not in the catalogue: give its config.json with "
                             "--draft-model.");
    }
    return scenario_set(scenario, "draft-model", known_draft, error);
}

/* Of several models in one file, the first is taken, or the one that the user names. */
static bool is_another_model(Server *server, const LaunchLine *line, const char *model)
{
    if (model == NULL || server_has_model(server, model)) {
        return false;
    }
    const ServerSetting *chosen = server_setting(server, "model", false);
    const bool by_user = chosen != NULL && chosen->source.trust == TRUST_USER;
    const bool another = by_user ? model_option_of(server->arena, model) != NULL &&
                                       model_option_of(server->arena, server->model_name) != NULL
                                 : server->model_source == line->source.name;
    if (another) {
        notes_warn(&server->notes,
                   "%s starts a server of another model than %s, which is left out.",
                   line->source.name, server->model_name);
    }
    return another;
}

/* VLLM_USE_V1=0 says more than the version of the image does. */
static void choose_v0(Server *server, ServerSource source)
{
    ServerSetting *known = server_setting(server, "engine", false);
    if (known != NULL && known->source.trust == TRUST_MANIFEST) {
        known->source.trust = TRUST_ASSUMED;
    }
    source.of_prefillers = false;
    server_set(server, source, "engine", "vllm-v0", &(KvsimError){0});
}

/* A line tells the replicas of one pod, and the manifest around it the pods. */
static bool take_replicas(Server *server, const LaunchLine *line, Scenario *scenario,
                          KvsimError *error)
{
    if (scenario_set_by_user(scenario, "replicas")) {
        server->roles[line->source.of_prefillers].replicas_per_pod =
            scenario_number(scenario, "replicas");
    }
    return scenario_set(scenario, "replicas", NULL, error);
}

bool launch_line_apply(Server *server, LaunchLine *line, bool *applied, KvsimError *error)
{
    Arena *arena = server->arena;
    Scenario *scenario = scenario_create(arena, "replay");
    const char *engine = server_text(server, "engine", "vllm");
    Notes notes = {.arena = arena};
    const bool translated =
        scenario_set(scenario, "engine", text_starts_with(engine, "vllm") ? engine : NULL, error) &&
        (line->is_sglang ? sglang_args_apply : vllm_args_apply)(
            arena, scenario, text_of(server, line), LINE_OBSERVED, &notes, error);
    const bool asks_for_v0 =
        scenario_is(scenario, "engine", "vllm-v0") && strcmp(engine, "vllm-v0") != 0;
    if (!translated ||
        !scenario_set(scenario, "engine", line->is_sglang ? "sglang" : NULL, error)) {
        error_prefix(error, "%s", line->source.name);
        return false;
    }
    *applied = !is_another_model(server, line, scenario_text(scenario, "model"));
    if (!*applied) {
        return true;
    }
    note_role(server, line);
    if (!take_models(server, line, scenario, error) ||
        !take_replicas(server, line, scenario, error)) {
        return false;
    }
    if (asks_for_v0) {
        choose_v0(server, line->source);
    }
    for (size_t i = 0; i < notes.warnings.count; i++) {
        notes_warn(&server->notes, "%s: %s", line->source.name, notes.warnings.items[i]);
    }
    server_set_options(server, line->source, scenario);
    return line->is_sglang || text_starts_with(engine, "vllm") ||
           server_setting(server, "engine", false)->source.trust == TRUST_USER ||
           FAIL(error, "%s is of vLLM, but %s is of %s. Import each server on its own",
                line->source.name, server_setting(server, "engine", false)->source.name, engine);
}

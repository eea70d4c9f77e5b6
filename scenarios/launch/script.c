/* Finds the launch lines in a pasted script, and makes one deployment of them. */
#include <string.h>

#include "scenarios/launch/paste.h"
#include "scenarios/parse/files.h"

typedef VECTOR(ShellWords) LaunchLines;

enum {
    MAX_LAUNCH_LINES = 256
};

static bool word_matches(const char *patterns, const char *word)
{
    for (const char *at = patterns; *at != '\0'; at += strspn(at, " ")) {
        const size_t length = strcspn(at, " *");
        if (strncmp(at, word, length) == 0 && (at[length] == '*' || word[length] == '\0')) {
            return true;
        }
        at += strcspn(at, " ");
    }
    return false;
}

/* The place after the program's name, or 0. `vllm bench serve` is a client. */
static size_t first_argument(const char *programs, const ShellWords *words)
{
    for (size_t i = 0; i < words->count; i++) {
        if (word_matches(programs, path_base(words->items[i])) &&
            (i == 0 || strcmp(words->items[i - 1], "bench") != 0)) {
            return i + 1;
        }
    }
    return 0;
}

/* Lines often lose their backslashes, in a manifest or a chat. */
static bool continues(const ShellWords *line, const ShellCommand *command)
{
    return !command->follows_operator &&
           (line->count == 0 || word_is_flag(command->words.items[0]) ||
            (word_is_flag(line->items[line->count - 1]) && command->words.count == 1));
}

/* With no `programs`, the script is one line's flags. */
static LaunchLines lines_after(Arena *arena, const ShellScript *script, const char *programs)
{
    LaunchLines lines = {0};
    bool open = programs == NULL;
    if (open) {
        VECTOR_PUSH(arena, &lines, (ShellWords){0});
    }
    for (size_t i = 0; i < script->commands.count; i++) {
        const ShellCommand *command = &script->commands.items[i];
        const size_t first = programs != NULL ? first_argument(programs, &command->words) : 0;
        if (first > 0) {
            VECTOR_PUSH(arena, &lines, (ShellWords){0});
        }
        open = first > 0 ||
               (open && (programs == NULL ? !command->follows_operator
                                          : continues(&lines.items[lines.count - 1], command)));
        for (size_t k = first; open && k < command->words.count; k++) {
            VECTOR_PUSH(arena, &lines.items[lines.count - 1], command->words.items[k]);
        }
    }
    return lines;
}

/* What a shell in a container is given to run, or NULL. */
static const char *inner_script(const ShellScript *script)
{
    for (size_t i = 0; i < script->commands.count; i++) {
        const ShellWords *words = &script->commands.items[i].words;
        for (size_t k = 1; k < words->count; k++) {
            if (word_matches("-c -lc -ec", words->items[k - 1]) &&
                strchr(words->items[k], ' ') != NULL) {
                return words->items[k];
            }
        }
    }
    return NULL;
}

/* Web pages and word processors put in no-break spaces, and turn "--" into one long dash. */
static const char *as_typed(Arena *arena, const char *text)
{
    Text typed = {.arena = arena};
    bool starts_word = true;
    for (const char *at = text; *at != '\0';) {
        if (strncmp(at, "\u00a0", 2) == 0) {
            text_add(&typed, " ");
            at += 2;
        } else if (starts_word &&
                   (strncmp(at, "\u2013", 3) == 0 || strncmp(at, "\u2014", 3) == 0)) {
            text_add(&typed, "--");
            at += 3;
        } else {
            const size_t length = 1 + strcspn(at + 1, "\xc2\xe2");
            text_add(&typed, "%.*s", (int)length, at);
            at += length;
        }
        starts_word = strchr(" \t\n", typed.bytes[typed.length - 1]) != NULL;
    }
    return text_string(&typed);
}

/* A bare name, as in `pip install vllm`, starts nothing. */
static bool check_engine(const Dialect *dialect, const ShellScript *script, KvsimError *error)
{
    for (size_t i = 0; i < script->commands.count; i++) {
        const ShellWords *words = &script->commands.items[i].words;
        const size_t next = first_argument(dialect->others, words);
        if (next > 0 && (strpbrk(path_base(words->items[next - 1]), ".-") != NULL ||
                         (next < words->count && strcmp(words->items[next], "serve") == 0))) {
            return FAIL(error,
                        "the line starts another engine than %s. vLLM's lines go in --vllm-args, "
                        "and SGLang's in --sglang-args; --engine trtllm takes only options",
                        dialect->name);
        }
    }
    return true;
}

static bool find_lines(Arena *arena, const Dialect *dialect, const char *text, ShellScript *script,
                       LaunchLines *lines, KvsimError *error)
{
    if (!shell_script_split(arena, as_typed(arena, text), script, error) ||
        !check_engine(dialect, script, error)) {
        return false;
    }
    *lines = lines_after(arena, script, dialect->programs);
    if (lines->count == 0 && inner_script(script) != NULL) {
        if (!shell_script_split(arena, inner_script(script), script, error)) {
            return false;
        }
        *lines = lines_after(arena, script, dialect->programs);
    }
    if (lines->count == 0) {
        *lines = lines_after(arena, script, dialect->images);
    }
    if (lines->count == 0) {
        *lines = lines_after(arena, script, NULL);
    }
    return lines->count <= MAX_LAUNCH_LINES ||
           FAIL(error,
                "it has over %d launch lines; give one for each role, and count them with "
                "--replicas and --prefill-replicas",
                MAX_LAUNCH_LINES);
}

/* The lines of one role, which must agree. */
typedef struct {
    const ShellWords *line;
    cJSON *options; /* what it sets, as a whole scenario */
    double replicas;
} RoleLines;

/* A replica that spans nodes has a line on each, and only the first node's counts. */
static bool is_further_node(const Paste *paste)
{
    static const char *const ranks[] = {"node-rank", "data-parallel-start-rank",
                                        "data-parallel-rank"};
    bool is_further = paste_peek(paste, "headless") != NULL;
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        const char *rank = paste_peek(paste, ranks[i]);
        is_further |= rank != NULL && strcmp(rank, "0") != 0;
    }
    return is_further;
}

/* Translates the line on its own. `roles` has the lines that decode, and then the prefillers'. */
static bool sort_line(Paste paste, const ShellWords *line, RoleLines *roles, KvsimError *error)
{
    const char *engine = scenario_text(paste.scenario, "engine");
    paste.scenario = scenario_create(paste.arena, "replay");
    paste.kept = NULL;
    if (!scenario_set(paste.scenario, "engine", engine, error) ||
        !paste_read(&paste, line, error) || !paste_apply(&paste, error)) {
        return false;
    }
    if (is_further_node(&paste)) {
        return true;
    }
    RoleLines *role = &roles[paste.role == KVSIM_ROLE_PREFILL];
    cJSON *options = json_object(paste.arena);
    scenario_echo(paste.arena, paste.scenario, options);
    if (role->line != NULL && !cJSON_Compare(role->options, options, true)) {
        return FAIL(error, "it starts servers that differ. Give one line, or a prefill line and a "
                           "decode line that name their roles");
    }
    *role =
        (RoleLines){line, options, role->replicas + scenario_number(paste.scenario, "replicas")};
    return true;
}

static bool set_count(Paste *paste, const char *option, double count, KvsimError *error)
{
    return (count == 1 && scenario_set_by_user(paste->scenario, option)) ||
           paste_set_number(paste, option, option, count, error);
}

/* Each option on which the lines differ becomes one of the prefillers' own. */
static bool set_prefill_options(Paste *paste, const RoleLines *roles, KvsimError *error)
{
    Arena *arena = paste->arena;
    if (scenario_option(paste->scenario, "prefill", &(KvsimError){0}) == NULL) {
        notes_add(paste->notes, "This command reads only the decoders' line.");
        return true;
    }
    cJSON *keys = json_object(arena);
    cJSON *differences = json_add_object(arena, keys, "prefill");
    for (const cJSON *item = roles[1].options->child; item != NULL; item = item->next) {
        const char *name = text_format(arena, "prefill.%s", item->string);
        if (cJSON_Compare(item, json_at(roles[0].options, item->string), true) ||
            strcmp(item->string, "replicas") == 0) {
            continue;
        }
        if (scenario_option(paste->scenario, name, error) == NULL) {
            return false;
        }
        if (paste->kept == NULL || !scenario_set_by_user(paste->kept, name)) {
            json_add_copy(arena, differences, item->string, item);
        }
    }
    return scenario_load_json(paste->scenario, keys, NULL, error) &&
           set_count(paste, "prefill-replicas", roles[1].replicas, error);
}

static bool apply_lines(Paste *paste, const LaunchLines *lines, KvsimError *error)
{
    RoleLines roles[2] = {0};
    for (size_t i = 0; lines->count > 1 && i < lines->count; i++) {
        if (!sort_line(*paste, &lines->items[i], roles, error)) {
            return false;
        }
    }
    const RoleLines *first = roles[0].line != NULL ? &roles[0] : &roles[1];
    if (!paste_read(paste, first->line != NULL ? first->line : &lines->items[0], error) ||
        !paste_apply(paste, error) ||
        (first->replicas > 1 && !set_count(paste, "replicas", first->replicas, error))) {
        return false;
    }
    if (roles[0].line != NULL && roles[1].line != NULL) {
        return set_prefill_options(paste, roles, error);
    }
    if (paste->role != KVSIM_ROLE_BOTH) {
        notes_add(paste->notes,
                  "This line starts one side of a disaggregated deployment. Its replicas do both "
                  "phases, unless the other side's line or --prefill-replicas is given too.");
    }
    return true;
}

bool paste_script(Arena *arena, const Dialect *dialect, Scenario *scenario, const char *text,
                  LineUse use, Notes *notes, KvsimError *error)
{
    ShellScript script;
    LaunchLines lines;
    Paste paste = {.arena = arena,
                   .dialect = dialect,
                   .script = &script,
                   .scenario = scenario,
                   .kept = use == LINE_YIELDS ? scenario_copy(arena, scenario) : NULL,
                   .use = use,
                   .notes = notes};
    if (!find_lines(arena, dialect, text, &script, &lines, error) ||
        !apply_lines(&paste, &lines, error)) {
        error_prefix(error, "%s", dialect->option);
        return false;
    }
    return true;
}

#include "traces/generator/workload.h"

#include <math.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "traces/trace.h"

enum {
    MAX_TENANTS = 256,
    MAX_CHOICES = 10000000, /* of system prompts, and of adapters */
    MAX_LENGTH_ROWS = 1000000,
    MAX_TURNS = 100000
};

#define TENANT_KEYS                                                                                \
    "arrivals prompt_tokens output_tokens lengths max_tokens system_prompts conversation "         \
    "priority adapter adapters"

typedef struct {
    Workload *workload;
    uint64_t system_prompts, adapters; /* ids handed out so far */
} WorkloadReader;

static const Preset presets[] = {
#include "embedded/presets.inc"
};

const Preset *preset_at(size_t index)
{
    return index < COUNT_OF(presets) ? &presets[index] : NULL;
}

static bool read_tokens(Key object, const char *name, Distribution *tokens)
{
    return distribution_read(object, name, 1, KVSIM_MAX_TOKENS, tokens);
}

static bool read_length_row(Key row, LengthPair *lengths, double *weight)
{
    const int size = cJSON_IsArray(row.json) ? cJSON_GetArraySize(row.json) : 0;
    enum {
        PROMPT,
        OUTPUT,
        WEIGHT
    };
    double values[] = {[WEIGHT] = 1};
    if (size != 2 && size != 3) {
        return KEY_FAIL(row, "must be [prompt tokens, output tokens] or those and a weight");
    }
    for (int i = 0; i < size; i++) {
        row.json = i == 0 ? row.json->child : row.json->next;
        if (i == WEIGHT ? !key_as_number(row, 1e-9, 1e18, &values[i])
                        : !key_as_number(row, 1, KVSIM_MAX_TOKENS, &values[i])) {
            return false;
        }
    }
    *lengths = (LengthPair){(int32_t)round(values[PROMPT]), (int32_t)round(values[OUTPUT])};
    *weight = values[WEIGHT];
    return true;
}

static bool read_length_table(Key key, Tenant *tenant)
{
    size_t count = 0;
    if (!key_array(key, MAX_LENGTH_ROWS, &count)) {
        return false;
    }
    LengthPair *lengths = ARENA_ARRAY(key.arena, LengthPair, count);
    double *sums = ARENA_ARRAY(key.arena, double, count);
    tenant->lengths = lengths;
    tenant->length_weights = (Weights){sums, count};
    size_t index = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, key.json) {
        if (!read_length_row(key_item(key, item, index), &lengths[index], &sums[index])) {
            return false;
        }
        sums[index] += index > 0 ? sums[index - 1] : 0;
        index++;
    }
    return true;
}

static bool read_lengths(Key object, Tenant *tenant)
{
    const Key table = key_member(object, "lengths");
    if (key_member(object, "prompt_tokens").json == NULL &&
        key_member(object, "output_tokens").json == NULL) {
        return table.json == NULL || read_length_table(table, tenant);
    }
    if (table.json != NULL) {
        return KEY_FAIL(table, "cannot go with \"prompt_tokens\" or \"output_tokens\"");
    }
    tenant->lengths = NULL;
    return read_tokens(object, "prompt_tokens", &tenant->prompt_tokens) &&
           read_tokens(object, "output_tokens", &tenant->output_tokens);
}

static bool read_choices(Key key, uint64_t *handed_out, Choices *choices)
{
    int64_t count = 1;
    double exponent = 1;
    if (!key_integer(key, "count", 1, MAX_CHOICES, &count) ||
        !key_number(key, "zipf", 0, 10, &exponent)) {
        return false;
    }
    const uint64_t first_id = *handed_out + 1;
    *handed_out += (uint64_t)count;
    if (*handed_out > MAX_CHOICES) {
        return KEY_FAIL(key, "a workload has at most %d of these, over all tenants", MAX_CHOICES);
    }
    *choices = (Choices){weights_zipf(key.arena, (size_t)count, exponent), first_id};
    return true;
}

static bool read_adapters(WorkloadReader *reading, Key object, Tenant *tenant)
{
    const Key several = key_member(object, "adapters");
    const char *name = NULL;
    if (!key_text(object, "adapter", &name)) {
        return false;
    }
    if (name != NULL) {
        tenant->adapters = (Choices){{.count = 1}, trace_name_id(name, strlen(name))};
        return several.json == NULL || KEY_FAIL(several, "cannot go with \"adapter\"");
    }
    return several.json == NULL || (key_object(several, "count zipf") &&
                                    read_choices(several, &reading->adapters, &tenant->adapters));
}

static bool read_system_prompts(WorkloadReader *reading, Key key, Tenant *tenant)
{
    return key_object(key, "count zipf tokens") && key_needs(key, "tokens") &&
           read_tokens(key, "tokens", &tenant->system_tokens) &&
           read_choices(key, &reading->system_prompts, &tenant->system_prompts);
}

static bool read_conversation(Key key, Tenant *tenant)
{
    Conversations *conversations = &tenant->conversations;
    *conversations =
        (Conversations){.max_context_tokens = KVSIM_MAX_TOKENS, .wait_for_reply = true};
    tenant->converses = true;
    return key_object(key, "turns think_s followup_tokens max_context_tokens wait_for_reply") &&
           key_needs(key, "turns") &&
           distribution_read(key, "turns", 1, MAX_TURNS, &conversations->turns) &&
           distribution_read(key, "think_s", 0, LONGEST_PAUSE_S, &conversations->think_s) &&
           read_tokens(key, "followup_tokens", &conversations->followup_tokens) &&
           key_integer(key, "max_context_tokens", 1, KVSIM_MAX_TOKENS,
                       &conversations->max_context_tokens) &&
           key_bool(key, "wait_for_reply", &conversations->wait_for_reply);
}

/* Changes only what the object names, so that a tenant keeps the rest from the top of the file. */
static bool read_requests(WorkloadReader *reading, Key key, Tenant *tenant)
{
    const Key system_prompts = key_member(key, "system_prompts");
    const Key conversation = key_member(key, "conversation");
    return read_lengths(key, tenant) &&
           key_integer(key, "max_tokens", 0, KVSIM_MAX_TOKENS, &tenant->max_tokens) &&
           key_integer(key, "priority", INT32_MIN, INT32_MAX, &tenant->priority) &&
           read_adapters(reading, key, tenant) &&
           (system_prompts.json == NULL || read_system_prompts(reading, system_prompts, tenant)) &&
           (conversation.json == NULL || read_conversation(conversation, tenant));
}

static bool has_lengths(Key key, const Tenant *tenant)
{
    return tenant->lengths != NULL ||
           ((tenant->prompt_tokens.max > 0 || key_needs(key, "prompt_tokens")) &&
            (tenant->output_tokens.max > 0 || key_needs(key, "output_tokens")));
}

static ArrivalStream *add_flow(Arena *arena, Workload *workload)
{
    ArrivalStream *flow = &workload->flows[workload->flow_count++];
    flow->tenants = ARENA_ARRAY(arena, size_t, workload->tenant_count);
    flow->shares.running_sums = ARENA_ARRAY(arena, double, workload->tenant_count);
    return flow;
}

static void join_flow(ArrivalStream *flow, size_t tenant, double share)
{
    const size_t place = flow->shares.count++;
    flow->tenants[place] = tenant;
    flow->shares.running_sums[place] =
        share + (place > 0 ? flow->shares.running_sums[place - 1] : 0);
}

/* `shared` is the flow at the top of the file, or NULL. */
static bool place_tenant(Workload *workload, Key key, size_t index, ArrivalStream *shared)
{
    const Key arrivals = key_member(key, "arrivals");
    double share = 1;
    if (arrivals.json == NULL) {
        if (shared == NULL) {
            return KEY_FAIL(key, "needs \"arrivals\", here or at the top of the workload");
        }
        const bool read = key_number(key, "share", 1e-9, 1e9, &share);
        join_flow(shared, index, share);
        return read;
    }
    if (key_member(key, "share").json != NULL) {
        return KEY_FAIL(key, "has arrivals of its own, and so takes no share of the others");
    }
    ArrivalStream *own = add_flow(key.arena, workload);
    join_flow(own, index, share);
    return arrivals_read(arrivals, &own->arrivals);
}

static bool read_tenants(WorkloadReader *reading, Key top, const Tenant *defaults)
{
    Workload *workload = reading->workload;
    const Key tenants = key_member(top, "tenants");
    const Key arrivals = key_member(top, "arrivals");
    ArrivalStream *shared = arrivals.json != NULL ? add_flow(top.arena, workload) : NULL;
    if (shared != NULL && !arrivals_read(arrivals, &shared->arrivals)) {
        return false;
    }
    size_t index = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, tenants.json) {
        const Key key = key_item(tenants, item, index);
        Tenant *tenant = &workload->tenants[index];
        const char *name = NULL;
        *tenant = *defaults;
        if (!key_object(key, "name share " TENANT_KEYS) || !key_text(key, "name", &name) ||
            !read_requests(reading, key, tenant) || !has_lengths(key, tenant) ||
            !place_tenant(workload, key, index++, shared)) {
            return false;
        }
    }
    return shared == NULL || shared->shares.count > 0 ||
           KEY_FAIL(arrivals, "has no effect, as every tenant has arrivals of its own");
}

static bool read_traffic(Key top, Workload *workload)
{
    WorkloadReader reading = {.workload = workload};
    const Key tenants = key_member(top, "tenants");
    Tenant defaults = {0};
    workload->tenant_count = 1;
    if (!read_requests(&reading, top, &defaults) ||
        (tenants.json != NULL && !key_array(tenants, MAX_TENANTS, &workload->tenant_count))) {
        return false;
    }
    workload->tenants = ARENA_ARRAY(top.arena, Tenant, workload->tenant_count);
    workload->flows = ARENA_ARRAY(top.arena, ArrivalStream, workload->tenant_count + 1);
    if (tenants.json != NULL) {
        return read_tenants(&reading, top, &defaults);
    }
    workload->tenants[0] = defaults;
    if (key_member(top, "arrivals").json == NULL) {
        return KEY_FAIL(top, "nothing says when requests arrive: give --rate PER_S or --clients N, "
                             "or add \"arrivals\" to a workload file");
    }
    return has_lengths(top, &workload->tenants[0]) && place_tenant(workload, top, 0, NULL);
}

static bool read_reuse(Key key, Workload *workload)
{
    if (workload_has_identity(workload)) {
        return KEY_FAIL(key, "makes its own conversations, so it cannot go with "
                             "\"system_prompts\" or \"conversation\"");
    }
    if (workload_clients(workload) > 0) {
        return KEY_FAIL(key, "needs arrivals with times; for a closed loop, add --clients");
    }
    AssumedReuse *reuse = &workload->reuse;
    *reuse = reuse_assumed(0);
    return key_object(key, "hit_rate common_tokens gap_s") && key_needs(key, "hit_rate") &&
           key_number(key, "hit_rate", 0, 1, &reuse->hit_rate) &&
           key_integer(key, "common_tokens", 0, KVSIM_MAX_TOKENS, &reuse->common_tokens) &&
           distribution_read(key, "gap_s", 0, LONGEST_PAUSE_S, &reuse->gap_s);
}

static bool check_end(Key top, const Workload *workload)
{
    for (size_t i = 0; i < workload->flow_count; i++) {
        const Arrivals *arrivals = &workload->flows[i].arrivals;
        if (arrivals->process == ARRIVALS_CLOSED_LOOP && workload->flow_count > 1) {
            return KEY_FAIL(top, "a closed loop cannot go with other arrivals");
        }
        if (arrivals->process == ARRIVALS_CLOSED_LOOP &&
            (workload->count == 0 || !isinf(workload->duration_s))) {
            return KEY_FAIL(top, "a closed loop lasts as long as the server takes: give it a "
                                 "count (--count N), and no duration");
        }
        if (workload->count == 0 && isinf(workload->duration_s) && !arrivals_end(arrivals)) {
            return KEY_FAIL(top, "it never ends: give it a \"count\" or a \"duration_s\", or "
                                 "use --count or --duration");
        }
    }
    return true;
}

bool workload_read(Arena *arena, const cJSON *document, Workload *workload, KvsimError *error)
{
    const Key top = {arena, document, "", error};
    const Key reuse = key_member(top, "reuse");
    const char *description = NULL;
    *workload = (Workload){.duration_s = INFINITY};
    if (json_number_at(document, "schema", WORKLOAD_SCHEMA) > WORKLOAD_SCHEMA) {
        return FAIL(error, "it was written for a later kvsim, which knows more than schema %d",
                    WORKLOAD_SCHEMA);
    }
    int64_t schema = WORKLOAD_SCHEMA;
    return key_object(top, "schema description count duration_s tenants reuse " TENANT_KEYS) &&
           key_integer(top, "schema", 1, WORKLOAD_SCHEMA, &schema) &&
           key_text(top, "description", &description) &&
           key_integer(top, "count", 1, MAX_REQUESTS, &workload->count) &&
           key_number(top, "duration_s", 1e-9, LONGEST_WORKLOAD_S, &workload->duration_s) &&
           read_traffic(top, workload) && (reuse.json == NULL || read_reuse(reuse, workload)) &&
           check_end(top, workload);
}

bool workload_has_identity(const Workload *workload)
{
    bool found = workload->reuse.hit_rate > 0;
    for (size_t i = 0; i < workload->tenant_count; i++) {
        const Tenant *tenant = &workload->tenants[i];
        found |= tenant->converses || tenant->system_prompts.popularity.count > 0;
    }
    return found;
}

int64_t workload_clients(const Workload *workload)
{
    return workload->flows[0].arrivals.clients;
}

bool workload_has_followers(const Workload *workload)
{
    bool found = workload_clients(workload) > 0;
    for (size_t i = 0; i < workload->tenant_count; i++) {
        found |= workload->tenants[i].conversations.wait_for_reply;
    }
    return found;
}

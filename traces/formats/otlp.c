/* vLLM's OpenTelemetry spans, as OTLP JSON: resourceSpans[].scopeSpans[].spans[]. */
#include "traces/reading/reader.h"

static const Column columns[] = {
    {FIELD_ARRIVAL, "startTimeUnixNano", NANOSECONDS},
    {FIELD_END, "endTimeUnixNano", NANOSECONDS},
    {FIELD_PROMPT, "gen_ai.usage.prompt_tokens", NO_UNIT},
    {FIELD_PROMPT, "gen_ai.usage.input_tokens", NO_UNIT},
    {FIELD_OUTPUT, "gen_ai.usage.completion_tokens", NO_UNIT},
    {FIELD_OUTPUT, "gen_ai.usage.output_tokens", NO_UNIT},
    {FIELD_MAX_TOKENS, "gen_ai.request.max_tokens", NO_UNIT},
    {FIELD_QUEUE_DELAY, "gen_ai.latency.time_in_queue", SECONDS},
    {FIELD_TTFT, "gen_ai.latency.time_to_first_token", SECONDS},
    {FIELD_LATENCY, "gen_ai.latency.e2e", SECONDS},
    {FIELD_MODEL, "gen_ai.response.model", NO_UNIT},
    {FIELD_MODEL, "gen_ai.request.model", NO_UNIT},
    {FIELD_RUN, "service.name", NO_UNIT},
    {FIELD_ERROR, "status.message", NO_UNIT},
    {FIELD_ERROR, "status.code", NO_UNIT},
};

enum {
    RESOURCES,
    SCOPES,
    SPANS,
    ATTRIBUTES
};

/* Copies, each with its attribute's name as its key, since an item lasts only until the next. */
typedef VECTOR(Value) Attributes;

typedef struct {
    Attributes of_resource, of_span;
} Otlp;

/* An attribute is {"key": NAME, "value": {TYPE: VALUE}}. */
static void bind_attributes(Reader *reader, const Value *owner, Attributes *kept)
{
    JsonItems items = json_items(&reader->scanners[ATTRIBUTES], value_member(owner, "attributes"));
    kept->count = 0;
    for (const Value *item = NULL; (item = json_next_item(&items)) != NULL;) {
        const Value *key = value_member(item, "key");
        const Value *typed = value_member(item, "value");
        if (key != NULL && typed != NULL && typed->descendants == 1 && typed[1].ids == NULL) {
            Value copy = typed[1];
            copy.key = key->text;
            copy.key_length = key->length;
            VECTOR_PUSH(reader->arena, kept, copy);
        }
    }
    for (const Value *value = kept->items; kept->count > 0 && value < kept->items + kept->count;
         value++) {
        bind_hash(&reader->columns, &reader->bindings, name_hash(0, value->key, value->key_length),
                  value);
    }
}

static bool read_spans(Reader *reader, const Value *scope, KvsimError *error)
{
    Otlp *otlp = reader_state(reader, sizeof(Otlp));
    const Bindings outer = reader->bindings;
    JsonItems spans = json_items(&reader->scanners[SPANS], value_member(scope, "spans"));
    bool good = true;
    for (const Value *span = NULL; good && (span = json_next_item(&spans)) != NULL;) {
        if (value_is(value_member(span, "name"), "llm_request")) {
            reader_bind(reader, span);
            bind_attributes(reader, span, &otlp->of_span);
            good = reader_emit(reader, error);
            reader->bindings = outer;
        }
    }
    return good;
}

static bool expand(Reader *reader, const Value *record, KvsimError *error)
{
    Otlp *otlp = reader_state(reader, sizeof(Otlp));
    JsonItems resources =
        json_items(&reader->scanners[RESOURCES], value_member(record, "resourceSpans"));
    bool good = true;
    for (const Value *resource = NULL; good && (resource = json_next_item(&resources)) != NULL;) {
        unbind_all(&reader->bindings);
        bind_attributes(reader, value_member(resource, "resource"), &otlp->of_resource);
        JsonItems scopes =
            json_items(&reader->scanners[SCOPES], value_member(resource, "scopeSpans"));
        for (const Value *scope = NULL; good && (scope = json_next_item(&scopes)) != NULL;) {
            good = read_spans(reader, scope, error);
        }
    }
    return good;
}

const Format format_otlp = {
    .info = {"otlp", "vLLM's OpenTelemetry spans (OTLP JSON)", true},
    .signature = "resourceSpans",
    COLUMNS(columns),
    .arbitrary_origin = true,
    .expand = expand,
};

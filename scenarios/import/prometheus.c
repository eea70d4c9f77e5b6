#include "scenarios/import/prometheus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/hash.h"
#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    MAX_SCRAPES = 2000,
    MAX_SAMPLES_OF_A_SCRAPE = 200000,
    MAX_LABELS = 200
};

static const char NAME_LETTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:";
/* Replicas that are scraped this close together are not one replica scraped twice. */
static const double SAME_MOMENT_S = 0.5;

typedef struct {
    const char *name;
    const cJSON *labels;
    uint64_t key; /* of its name and labels */
    double time_s, value;
} MetricSample;

typedef VECTOR(MetricSample) MetricSamples;

bool metric_is_cumulative(const char *name)
{
    return text_ends_with(name, "_total") || text_ends_with(name, "_bucket") ||
           text_ends_with(name, "_sum") || text_ends_with(name, "_count");
}

/* The length of "vllm:" and the like, or 0. Ray and some collectors write '_' for ':'. */
static size_t prefix_length(const char *name)
{
    const size_t ray = text_starts_with(name, "ray_") ? 4 : 0;
    const size_t length =
        text_starts_with(name + ray, "vllm") ? ray + 4 : (text_starts_with(name, "sglang") ? 6 : 0);
    return length > 0 && (name[length] == ':' || name[length] == '_') ? length + 1 : 0;
}

static void note_engine(Metrics *metrics, const char *metric, const char *file)
{
    const char **first = metric[0] == 's' ? &metrics->sglang_file : &metrics->vllm_file;
    *first = *first != NULL ? *first : file;
}

static uint64_t hash_string(const char *text)
{
    return hash_text(text, strlen(text));
}

/* Whatever the order of the labels. `ignored` lists those that do not count. */
static uint64_t key_of(const char *name, const cJSON *labels, const char *ignored)
{
    uint64_t key = hash_string(name);
    for (const cJSON *label = labels->child; label != NULL; label = label->next) {
        key += cJSON_IsString(label) && !words_include(ignored, ' ', label->string)
                   ? hash_chain(hash_string(label->string), hash_string(label->valuestring))
                   : 0;
    }
    return key;
}

/* Behind a collector, `pod` and `instance` are the collector's, and the server's are "exported". */
static uint64_t identity_of(const cJSON *labels)
{
    static const char *const names[] = {
        "ReplicaId",         "exported_pod", "k8s_pod_name", "kubernetes_pod_name",
        "exported_instance", "pod",          "pod_name",     "instance"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = json_string_at(labels, names[i], NULL);
        if (value != NULL) {
            return hash_chain(hash_string(value),
                              hash_string(json_string_at(labels, "namespace", ""))) |
                   1;
        }
    }
    return 0;
}

static size_t target_of(Metrics *metrics, uint64_t identity, double started_s)
{
    MapValue *place = map_put(metrics->arena, &metrics->targets_by_identity, identity);
    if (place->number == 0) {
        VECTOR_PUSH(metrics->arena, &metrics->targets, (MetricTarget){identity, started_s});
        place->number = (int64_t)metrics->targets.count;
    }
    return (size_t)place->number - 1;
}

static MetricSeries *series_of(Metrics *metrics, const MetricSample *sample, size_t target)
{
    Arena *arena = metrics->arena;
    MapValue *place = map_put(arena, &metrics->series_by_key, hash_chain(sample->key, target));
    if (place->number == 0) {
        VECTOR_PUSH(arena, &metrics->series,
                    (MetricSeries){.name = text_copy(arena, sample->name, strlen(sample->name)),
                                   .labels = json_add_copy(arena, json_object(arena), "labels",
                                                           sample->labels),
                                   .target = target});
        place->number = (int64_t)metrics->series.count;
    }
    return &metrics->series.items[place->number - 1];
}

static bool add_scrape(Metrics *metrics, Scrape scrape, KvsimError *error)
{
    VECTOR_PUSH(metrics->arena, &metrics->scrapes, scrape);
    return metrics->scrapes.count <= MAX_SCRAPES ||
           FAIL(error,
                "%s: there are more scrapes than the limit of %d; the first and the last "
                "are enough",
                scrape.file, MAX_SCRAPES);
}

/* ---- Scrapes ---- */

/* Against any one earlier scrape of a process, counters have all grown or have all yet to. Those of
 * two replicas are ahead in some buckets and behind in others. */
static bool could_be_of(const Metrics *metrics, const MetricSamples *samples, size_t target)
{
    enum {
        AHEAD = 1,
        BEHIND = 2
    };
    unsigned char seen[MAX_SCRAPES + 1] = {0};
    for (const MetricSample *sample = samples->items; sample < samples->items + samples->count;
         sample++) {
        const MapValue *place = map_find(&metrics->series_by_key, hash_chain(sample->key, target));
        if (place == NULL || !metric_is_cumulative(sample->name)) {
            continue;
        }
        const MetricSeries *series = &metrics->series.items[place->number - 1];
        for (size_t i = 0; i < series->points.count; i++) {
            const MetricPoint *point = &series->points.items[i];
            const double later_s = sample->time_s - point->time_s;
            seen[point->scrape] |= (sample->value > point->value || later_s > 0 ? AHEAD : 0) |
                                   (sample->value < point->value || later_s < 0 ? BEHIND : 0);
            /* Replicas that have yet to serve anything all look alike. */
            const bool is_unused = metrics->scrapes.items[point->scrape].tokens == 0;
            if (seen[point->scrape] == (AHEAD | BEHIND) ||
                (fabs(later_s) < SAME_MOMENT_S && (sample->value != point->value || is_unused))) {
                return false;
            }
        }
    }
    return true;
}

static size_t unlabelled_target(Metrics *metrics, const MetricSamples *samples, double started_s)
{
    const uint64_t identity = isnan(started_s) ? 0 : hash_chain(1, (uint64_t)(started_s * 1e3)) | 1;
    for (size_t i = 0; i < metrics->targets.count; i++) {
        if (metrics->targets.items[i].identity == identity && could_be_of(metrics, samples, i)) {
            return i;
        }
    }
    VECTOR_PUSH(metrics->arena, &metrics->targets, (MetricTarget){identity, started_s});
    return metrics->targets.count - 1;
}

/* One scrape, as it is read. */
typedef struct {
    Arena *arena;
    Scrape scrape;
    MetricSamples samples;
    Map keys;
    double process_started_s, first_created_s;
} ScrapeReader;

static ScrapeReader start_scrape(Metrics *metrics, const char *name, double modified_s)
{
    return (ScrapeReader){.arena = arena_child(metrics->arena),
                          .scrape = {.file = name, .modified_s = modified_s},
                          .process_started_s = NAN,
                          .first_created_s = NAN};
}

static bool finish_scrape(Metrics *metrics, ScrapeReader *reader, KvsimError *error)
{
    const double started_s =
        isnan(reader->first_created_s) ? reader->process_started_s : reader->first_created_s;
    size_t unlabelled = SIZE_MAX;
    const bool good = reader->samples.count == 0 || add_scrape(metrics, reader->scrape, error);
    for (size_t i = 0; good && i < reader->samples.count; i++) {
        const MetricSample *sample = &reader->samples.items[i];
        const uint64_t identity = identity_of(sample->labels);
        if (identity == 0 && unlabelled == SIZE_MAX) {
            unlabelled = unlabelled_target(metrics, &reader->samples, started_s);
        }
        MetricSeries *series = series_of(
            metrics, sample, identity != 0 ? target_of(metrics, identity, started_s) : unlabelled);
        VECTOR_PUSH(metrics->arena, &series->points,
                    (MetricPoint){sample->time_s, sample->value, metrics->scrapes.count - 1});
    }
    arena_destroy(reader->arena);
    return good;
}

/* Reads {name="value",...}, and returns what follows, or NULL. */
static const char *read_labels(Arena *arena, const char *at, cJSON *labels)
{
    for (int count = 0; count < MAX_LABELS; count++) {
        at += 1 + strspn(at + 1, " \t");
        const size_t length = strspn(at, NAME_LETTERS);
        if (length == 0 || at[length] != '=' || at[length + 1] != '"') {
            return *at == '}' ? at + 1 : NULL;
        }
        const char *value = at + length + 2;
        const char *end = value;
        while (strchr("\"\n", *end) == NULL) {
            end += end[0] == '\\' && end[1] != '\0' ? 2 : 1;
        }
        if (*end != '"') {
            return NULL;
        }
        json_add_string(arena, labels, text_copy(arena, at, length),
                        text_copy(arena, value, (size_t)(end - value)));
        at = end + 1 + strspn(end + 1, " \t");
        if (*at != ',') {
            return *at == '}' ? at + 1 : NULL;
        }
    }
    return NULL;
}

static const char *read_number(const char *at, double *number)
{
    char *end = NULL;
    at += strspn(at, " \t");
    *number = strchr("\r\n", *at) == NULL ? strtod(at, &end) : NAN;
    return end != NULL && end != at ? end : NULL;
}

/* Times are in milliseconds, but in seconds under OpenMetrics, whose epochs show it. */
static bool read_sample(Arena *arena, const char *line, MetricSample *sample)
{
    const size_t length = strspn(line, NAME_LETTERS);
    const size_t prefix = prefix_length(line);
    cJSON *labels = json_object(arena);
    const char *at =
        line[length] == '{' ? read_labels(arena, line + length, labels) : line + length;
    at = at != NULL ? read_number(at, &sample->value) : NULL;
    if (at == NULL) {
        return false;
    }
    double time = NAN;
    const char *end = read_number(at, &time);
    sample->name = text_copy(arena, line + prefix, length - prefix);
    sample->labels = labels;
    sample->key = key_of(sample->name, labels, "__name__");
    sample->time_s =
        end == NULL || !(fabs(time) < 1e15) ? NAN : (time > 1e9 && time < 1e10 ? time : time / 1e3);
    at = end != NULL ? end : at;
    return strchr("#\r\n", at[strspn(at, " \t")]) != NULL;
}

static bool is_start_time(const char *line)
{
    return text_starts_with(line, "process_start_time_seconds");
}

static void keep_sample(ScrapeReader *reader, const char *line, const MetricSample *sample)
{
    if (!(sample->value >= 0 && sample->value < 1e18)) {
        return;
    }
    if (is_start_time(line)) {
        reader->process_started_s = sample->value < 1e10 ? sample->value : NAN;
    } else if (text_ends_with(sample->name, "_created")) {
        reader->first_created_s =
            fmin(reader->first_created_s, sample->value < 1e10 ? sample->value : NAN);
    } else {
        reader->scrape.tokens += strcmp(sample->name, "generation_tokens_total") == 0 ||
                                         strcmp(sample->name, "request_generation_tokens_sum") == 0
                                     ? sample->value
                                     : 0;
        VECTOR_PUSH(reader->arena, &reader->samples, *sample);
    }
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\r\n");
    line += *line == '\r';
    line += *line == '\n';
    return line + strspn(line, " \t");
}

bool prometheus_is_scrape(const char *text)
{
    for (const char *line = text + strspn(text, " \t"); *line != '\0'; line = next_line(line)) {
        const char *after = line + strspn(line, NAME_LETTERS);
        if (prefix_length(line) > 0 && after[-1] != ':' && (*after == '{' || *after == ' ')) {
            return true;
        }
    }
    return false;
}

bool prometheus_read_scrape(Metrics *metrics, const char *name, const char *text, double modified_s,
                            KvsimError *error)
{
    ScrapeReader reader = start_scrape(metrics, name, modified_s);
    long long number = 1;
    for (const char *line = text + strspn(text, " \t"); *line != '\0';
         line = next_line(line), number++) {
        MetricSample sample;
        if (prefix_length(line) == 0 && !is_start_time(line)) {
            continue;
        }
        if (!read_sample(reader.arena, line, &sample)) {
            return FAIL(error,
                        "%s: line %lld: this metric lacks a value, or is cut off. Save the whole "
                        "reply of the server's /metrics, which has a number after each name",
                        name, number);
        }
        /* A series that comes again starts the next scrape in the same file. */
        if (map_put(reader.arena, &reader.keys, sample.key)->number++ > 0) {
            reader.scrape.modified_s = NAN;
            if (!finish_scrape(metrics, &reader, error)) {
                return false;
            }
            reader = start_scrape(metrics, name, NAN);
            read_sample(reader.arena, line, &sample);
            map_put(reader.arena, &reader.keys, sample.key)->number = 1;
        }
        if (reader.keys.count > MAX_SAMPLES_OF_A_SCRAPE) {
            return FAIL(error, "%s: line %lld: a scrape has more series than the limit of %d", name,
                        number, MAX_SAMPLES_OF_A_SCRAPE);
        }
        if (!is_start_time(line)) {
            note_engine(metrics, line, name);
        }
        keep_sample(&reader, line, &sample);
    }
    return finish_scrape(metrics, &reader, error);
}

/* ---- Queries ---- */

bool prometheus_is_query(const cJSON *document)
{
    return json_at(document, "data.resultType") != NULL || json_at(document, "resultType") != NULL;
}

/* Several jobs, or several Prometheus servers, may have scraped the same pod. */
static const char SCRAPER_LABELS[] =
    "__name__ job service endpoint prometheus prometheus_replica __replica__";

static void add_query_point(Metrics *metrics, MetricSeries *series, const cJSON *pair)
{
    /* A query's points are in order of time, so an earlier one is from another scraper. */
    const size_t count = series->points.count;
    const double known_until_s =
        count > 0 && series->points.items[count - 1].scrape == metrics->scrapes.count - 1
            ? series->points.items[count - 1].time_s
            : -INFINITY;
    const cJSON *time = cJSON_GetArrayItem(pair, 0);
    const cJSON *value = cJSON_GetArrayItem(pair, 1);
    const double number =
        cJSON_IsString(value) ? strtod(value->valuestring, NULL) : cJSON_GetNumberValue(value);
    if (cJSON_IsNumber(time) && fabs(time->valuedouble) < 1e12 && number >= 0 && number < 1e18 &&
        time->valuedouble > known_until_s) {
        VECTOR_PUSH(metrics->arena, &series->points,
                    (MetricPoint){time->valuedouble, number, metrics->scrapes.count - 1});
    }
}

bool prometheus_read_query(Metrics *metrics, const char *name, const cJSON *document,
                           KvsimError *error)
{
    const cJSON *data = json_at(document, "data") != NULL ? json_at(document, "data") : document;
    bool found = false;
    if (!add_scrape(metrics, (Scrape){.file = name, .modified_s = NAN, .is_query = true}, error)) {
        return false;
    }
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_at(data, "result")) {
        const char *metric = json_string_at(item, "metric.__name__", "");
        if (prefix_length(metric) == 0 || text_ends_with(metric, "_created")) {
            continue;
        }
        MetricSample sample = {.name = metric + prefix_length(metric),
                               .labels = json_at(item, "metric")};
        const uint64_t identity = identity_of(sample.labels);
        sample.key =
            key_of(sample.name, sample.labels, identity != 0 ? SCRAPER_LABELS : "__name__");
        MetricSeries *series =
            series_of(metrics, &sample, target_of(metrics, identity != 0 ? identity : 1, NAN));
        const cJSON *pair = NULL;
        cJSON_ArrayForEach (pair, json_at(item, "values")) {
            add_query_point(metrics, series, pair);
        }
        add_query_point(metrics, series, json_at(item, "value"));
        note_engine(metrics, metric, name);
        found = true;
    }
    return found ||
           FAIL(error,
                "%s: no series in it is named as vLLM's or SGLang's are. Query the metrics "
                "themselves, without rate() or sum(): {__name__=~\"vllm:.*\"}",
                name);
}

#include "tests/support/scrapes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

enum {
    MAX_EDGES = 24
};

/* The first columns of --requests, after the policy. */
enum {
    ID,
    ARRIVAL,
    SCHEDULED,
    FIRST_TOKEN,
    FINISH,
    PROMPT,
    OUTPUT,
    CACHED,
    PREEMPTIONS,
    REPLICA,
    COLUMNS
};

static const double EPOCH_S = 1780000000;
static const double TOKEN_EDGES[] = {1,   2,   5,   10,  20,  50,  100, 200,     500,
                                     1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5, INFINITY};
static const double TTFT_EDGES[] = {0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08,    0.1,
                                    0.25,  0.5,   0.75, 1,    2.5,  5,    7.5,     10,
                                    20,    40,    80,   160,  640,  2560, INFINITY};
static const double TPOT_EDGES[] = {0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5,
                                    0.75, 1,     2.5,  5,     7.5, 10,   20,  40,  80,  INFINITY};
static const double LATENCY_EDGES[] = {0.3, 0.5, 0.8, 1,  1.5, 2,   2.5, 5,   10,   15,   20,
                                       30,  40,  50,  60, 120, 240, 480, 960, 1920, 7680, INFINITY};

typedef struct {
    const char *name;
    const double *edges;
    double sum, counts[MAX_EDGES];
} ScrapedHistogram;

static void observe(ScrapedHistogram *histograms, size_t count, const double *row)
{
    const double values[] = {row[PROMPT],
                             row[OUTPUT],
                             row[FIRST_TOKEN] - row[ARRIVAL],
                             share_of(row[FINISH] - row[FIRST_TOKEN], row[OUTPUT] - 1),
                             row[FINISH] - row[ARRIVAL],
                             row[SCHEDULED] - row[ARRIVAL]};
    for (size_t i = 0; i < count && i < COUNT_OF(values); i++) {
        size_t bucket = 0;
        while (values[i] > histograms[i].edges[bucket]) {
            bucket++;
        }
        histograms[i].counts[bucket]++;
        histograms[i].sum += values[i];
    }
}

static void add_histogram(Text *text, const ScrapedHistogram *histogram, const char *labels,
                          const char *end)
{
    double count = 0;
    text_add(text, "# TYPE vllm:%s histogram\n", histogram->name);
    for (size_t i = 0; i == 0 || !isinf(histogram->edges[i - 1]); i++) {
        const double edge = histogram->edges[i];
        count += histogram->counts[i];
        text_add(text, "vllm:%s_bucket{le=\"%s\",%s} %.1f%s", histogram->name,
                 isinf(edge) ? "+Inf" : text_format(text->arena, "%g", edge), labels, count, end);
    }
    text_add(text, "vllm:%s_count{%s} %.1f%s", histogram->name, labels, count, end);
    text_add(text, "vllm:%s_sum{%s} %.6f%s", histogram->name, labels, histogram->sum, end);
}

const char *scrape_of_replay(Arena *arena, const char *rows, ScrapeOf of)
{
    ScrapedHistogram histograms[] = {
        {.name = "request_prompt_tokens", .edges = TOKEN_EDGES},
        {.name = "request_generation_tokens", .edges = TOKEN_EDGES},
        {.name = "time_to_first_token_seconds", .edges = TTFT_EDGES},
        {.name = "request_time_per_output_token_seconds", .edges = TPOT_EDGES},
        {.name = "e2e_request_latency_seconds", .edges = LATENCY_EDGES},
        {.name = "request_queue_time_seconds", .edges = LATENCY_EDGES}};
    double totals[COLUMNS] = {0};
    double running = 0;
    for (const char *line = strchr(rows, '\n'); line != NULL && line[1] != '\0';
         line = strchr(line + 1, '\n')) {
        double row[COLUMNS];
        char *at = strchr(line, ',');
        for (size_t i = 0; i < COLUMNS; i++) {
            row[i] = strtod(at + 1, &at);
        }
        running +=
            row[REPLICA] == of.replica && row[ARRIVAL] <= of.time_s && row[FINISH] > of.time_s;
        if (row[REPLICA] == of.replica && row[FINISH] <= of.time_s) {
            observe(histograms, COUNT_OF(histograms), row);
            for (size_t i = 0; i < COLUMNS; i++) {
                totals[i] += row[i];
            }
        }
    }
    const char *labels = text_format(arena, "engine=\"0\",model_name=\"%s\"", of.model_name);
    const char *end =
        of.has_timestamps ? text_format(arena, " %.0f\n", (EPOCH_S + of.time_s) * 1e3) : "\n";
    Text text = {.arena = arena};
    text_add(&text, "process_start_time_seconds %.1f%s", EPOCH_S - of.replica, end);
    text_add(&text, "vllm:num_requests_running{%s} %.1f%s", labels, running, end);
    text_add(&text, "vllm:prefix_cache_queries_total{%s} %.1f%s", labels, totals[PROMPT], end);
    text_add(&text, "vllm:prefix_cache_hits_total{%s} %.1f%s", labels, totals[CACHED], end);
    text_add(&text, "vllm:num_preemptions_total{%s} %.1f%s", labels, totals[PREEMPTIONS], end);
    text_add(&text,
             "vllm:cache_config_info{block_size=\"16\",engine=\"0\",num_gpu_blocks=\"%lld\"} 1.0%s",
             (long long)of.num_gpu_blocks, end);
    for (size_t i = 0; i < COUNT_OF(histograms); i++) {
        add_histogram(&text, &histograms[i], labels, end);
    }
    return text.bytes;
}

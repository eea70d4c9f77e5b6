/* Written by `make validate`: a row for each Runtime, and a bar for each DeploymentKind. */
{{0.14, 0.42}, {0.21, 0.49}, {0.00, 0.00}, {0.00, 0.00}}, /* vllm */
{{0.20, 1.39}, {0.00, 0.00}, {0.22, 0.79}, {0.00, 0.00}}, /* sglang */
{{0.17, 0.58}, {0.20, 0.91}, {0.21, 0.50}, {0.32, 0.90}}, /* trtllm */

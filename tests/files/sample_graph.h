#ifndef GRAPHC_TESTS_FILES_SAMPLE_GRAPH_H_
#define GRAPHC_TESTS_FILES_SAMPLE_GRAPH_H_

#include <string>
#include <vector>

#include "graph/graph.h"

namespace graphc {

// Input and Constant, and:
//   Add    needs its two vectors to be of one size.
//   Every  has an attribute of each kind.
//   Call   gives the outputs of its subgraph.
//   Scale  has `percent` (default 50) in version 0, and `factor` (default 1) in version 1.
const OpRegistry& SampleOps();

ValueId AddSampleNode(Graph& graph, std::string name, std::string_view op,
                      std::vector<ValueId> inputs, Attributes attrs = {},
                      std::vector<std::shared_ptr<const Graph>> subgraphs = {});

// Uses every part of the format. The files format_1.graph and format_1.txtpb hold it.
Graph SampleGraph();

void CheckSameGraph(const Graph& actual, const Graph& expected);

}  // namespace graphc

#endif  // GRAPHC_TESTS_FILES_SAMPLE_GRAPH_H_

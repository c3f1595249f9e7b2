// The API as any gRPC client sees it: through generated stubs, with gRPC's default limits.

#include <gmock/gmock.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <gtest/gtest.h>

#include <cmath>
#include <future>
#include <thread>

#include "malkus/v1/errors.pb.h"
#include "malkus/v1/simulation.grpc.pb.h"
#include "tests/service/test_server.h"

namespace malkus::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::shared_ptr<grpc::Channel> StockChannel(const TestServer& server) {
  return grpc::CreateChannel(server.address(), grpc::InsecureChannelCredentials());
}

grpc::Status StockSimulate(const TestServer& server, const v1::SimulateRequest& request,
                           std::vector<v1::SimulateResponse>& responses) {
  grpc::ClientContext context;
  const auto stub = v1::SimulationService::NewStub(StockChannel(server));
  const auto reader = stub->Simulate(&context, request);
  for (v1::SimulateResponse response; reader->Read(&response);) responses.push_back(response);
  return reader->Finish();
}

struct RawAnswer {
  grpc::Status status;
  std::string bytes;
};

// Sends one message as it is given, and takes one.
RawAnswer RawCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
                  const std::string& bytes, const std::string& token = "") {
  grpc::ClientContext context;
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  const grpc::Slice slice(bytes);
  const grpc::ByteBuffer request(&slice, 1);
  grpc::ByteBuffer response;
  std::promise<grpc::Status> done;
  grpc::GenericStub stub(channel);
  stub.UnaryCall(&context, method, {}, &request, &response,
                 [&](const grpc::Status& status) { done.set_value(status); });
  RawAnswer answer{.status = done.get_future().get()};
  if (grpc::Slice whole; response.DumpToSingleSlice(&whole).ok()) {
    answer.bytes.assign(whole.begin(), whole.end());
  }
  return answer;
}

constexpr char kHealth[] = "/grpc.health.v1.Health/Check";
constexpr char kServing[] = "\x08\x01";
constexpr char kReflection[] = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
constexpr char kListServices[] = "\x3a\x01*";

void Define(v1::Definition& definition, const char* name, const char* expression) {
  definition.set_name(name);
  definition.set_expression(expression);
}

TEST(StockClientTest, StreamsAModelBuiltFromMessagesAlone) {
  // A mass wired to a spring: x'' = -4x.
  v1::SimulateRequest request;
  v1::Component& root = *request.mutable_model()->mutable_model()->mutable_root();
  v1::Component& mass = *root.add_children();
  mass.set_name("mass");
  Define(*mass.add_odes(), "x", "v");
  Define(*mass.add_odes(), "v", "force");
  Define(*mass.add_initial(), "x", "1");
  v1::Component& spring = *root.add_children();
  spring.set_name("spring");
  Define(*spring.add_inputs(), "k", "4");
  Define(*spring.add_outputs(), "force", "-k*stretch");
  for (const auto& [source, destination] :
       {std::pair{"mass.x", "spring.stretch"}, std::pair{"spring.force", "mass.force"}}) {
    v1::DirectedWire& wire = *root.add_directed_wires();
    wire.set_source(source);
    wire.add_destinations(destination);
  }
  v1::RunOptions& options = *request.mutable_options();
  options.set_t_end(50);
  options.set_dt(0.001);
  options.mutable_overrides()->add_record("mass.x");

  std::vector<v1::SimulateResponse> responses;
  const grpc::Status status = StockSimulate(TestServer(), request, responses);
  ASSERT_TRUE(status.ok()) << status.error_message();
  ASSERT_GE(responses.size(), 5) << "800 KB of rows take several chunks";
  EXPECT_THAT(responses.front().header().columns(), ElementsAre("t", "mass.x"));
  EXPECT_EQ(responses.front().header().row_count(), 50'001);
  EXPECT_EQ(responses.back().summary().statistics().rows(), 50'001);
  int row = 0;
  for (const v1::SimulateResponse& response : responses) {
    const v1::TrajectoryChunk& chunk = response.chunk();
    const int count = static_cast<int>(chunk.row_count());
    for (int r = 0; r < count; ++r, ++row) {
      ASSERT_NEAR(chunk.values(r), row * 0.001, 1e-12);
      // About a hundred steps, each within 1e-8.
      ASSERT_NEAR(chunk.values(count + r), std::cos(2 * chunk.values(r)), 1e-6);
    }
  }
  EXPECT_EQ(row, 50'001);
}

TEST(StockClientTest, HeaderRowAndCheckpointEachPassFourMebibytes) {
  constexpr int kCells = 600'000;
  v1::SimulateRequest request =
      RequestFor("children: {cells: {replicate: 600000, odes: {u: index}}}", /*t_end=*/1, /*dt=*/1);
  request.set_return_checkpoint(true);
  std::vector<v1::SimulateResponse> responses;
  const grpc::Status status = StockSimulate(TestServer(), request, responses);
  ASSERT_TRUE(status.ok()) << status.error_message();

  std::vector<std::string> names;
  std::vector<double> values;
  std::size_t checkpoint_bytes = 0;
  for (const v1::SimulateResponse& response : responses) {
    EXPECT_LT(response.ByteSizeLong(), 300'000);
    names.insert(names.end(), response.header().columns().begin(),
                 response.header().columns().end());
    if (response.chunk().row_count() > 0) {
      ASSERT_EQ(response.chunk().first_column(), values.size() % (kCells + 1));
    }
    values.insert(values.end(), response.chunk().values().begin(), response.chunk().values().end());
    checkpoint_bytes += response.summary().checkpoint().size();
  }
  ASSERT_EQ(names.size(), kCells + 1);
  EXPECT_EQ(names.back(), "cells.u[599999]");
  ASSERT_EQ(values.size(), 2 * (kCells + 1));
  for (int i = 0; i < kCells; ++i) ASSERT_NEAR(values[kCells + 2 + i], i, 1e-9 * i);
  EXPECT_GT(checkpoint_bytes, 4 << 20);
}

TEST(StockClientTest, ManyLongErrorsStillArriveAsAStatusWithDetails) {
  std::string yaml = "odes:\n";
  for (int i = 0; i < 300; ++i) {
    yaml += "  x" + std::to_string(i) + ": ";
    for (int letter = 0; letter < 500; ++letter) yaml += "ω";
    yaml += "(1)\n";
  }
  std::vector<v1::SimulateResponse> responses;
  const grpc::Status status = StockSimulate(TestServer(), RequestFor(yaml, 1, 1), responses);
  EXPECT_EQ(status.error_code(), grpc::INVALID_ARGUMENT);
  EXPECT_THAT(status.error_message(), HasSubstr("model.yaml:2:"));
  v1::ErrorStatus details;
  ASSERT_TRUE(details.ParseFromString(status.error_details()));
  EXPECT_EQ(details.message(), status.error_message());
  v1::Problems problems;
  ASSERT_TRUE(details.details_size() == 1 && details.details(0).UnpackTo(&problems));
  EXPECT_GT(problems.omitted(), 0);
}

TEST(StockClientTest, RefusesBytesThatAreNoRequest) {
  const TestServer server;
  v1::SimulateRequest deep;
  v1::Component* component = deep.mutable_model()->mutable_model()->mutable_root();
  for (int i = 0; i < 200; ++i) component = component->add_children();
  for (const std::string& bytes : {std::string("\xff\xff\xff"), deep.SerializeAsString()}) {
    const RawAnswer answer =
        RawCall(StockChannel(server), "/malkus.v1.SimulationService/Simulate", bytes);
    EXPECT_EQ(answer.status.error_code(), grpc::INVALID_ARGUMENT);
    EXPECT_THAT(answer.status.error_message(), HasSubstr("not a valid malkus.v1.SimulateRequest"));
  }
}

TEST(StockClientTest, HealthAndReflectionAreOn) {
  const TestServer server;
  EXPECT_EQ(RawCall(StockChannel(server), kHealth, "").bytes, kServing);
  const std::string services = RawCall(StockChannel(server), kReflection, kListServices).bytes;
  EXPECT_THAT(services, HasSubstr("malkus.v1.SimulationService"));
  EXPECT_THAT(services, HasSubstr("malkus.v1.IdentificationService"));
}

TEST(StockClientTest, ATokenGuardsEveryMethodButHealth) {
  const TestServer server({.token = "sesame"});
  const auto channel = StockChannel(server);
  EXPECT_EQ(RawCall(channel, kHealth, "").bytes, kServing);
  EXPECT_THAT(RawCall(channel, kReflection, kListServices, "sesame").bytes, HasSubstr("malkus.v1"));

  std::vector<std::string> methods = {kReflection,
                                      "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"};
  for (const char* name :
       {"malkus.v1.SimulationService", "malkus.v1.IdentificationService",
        "malkus.v1.ControlService", "malkus.v1.DynamicsService", "malkus.v1.LargeReplyService"}) {
    const auto* service = v1::Model::descriptor()->file()->pool()->FindServiceByName(name);
    for (int m = 0; m < service->method_count(); ++m) {
      methods.push_back("/" + service->full_name() + "/" + service->method(m)->name());
    }
  }
  for (const std::string& method : methods) {
    for (const char* token : {"", "sesam", "sesame2"}) {
      const RawAnswer answer = RawCall(channel, method, kListServices, token);
      EXPECT_EQ(answer.status.error_code(), grpc::UNAUTHENTICATED) << method;
      EXPECT_THAT(answer.bytes, Not(HasSubstr("malkus.v1")));
    }
  }
}

TEST(StockClientTest, ADrainingServerCutsLongRunsWithAnError) {
  TestServer server;
  const auto stub = v1::SimulationService::NewStub(StockChannel(server));
  grpc::ClientContext context;
  const auto reader = stub->Simulate(&context, EndlessRequest(1e9));
  v1::SimulateResponse response;
  ASSERT_TRUE(reader->Read(&response));

  const std::jthread drain([&] { server.server().Drain(std::chrono::milliseconds(500)); });
  while (reader->Read(&response)) EXPECT_FALSE(response.has_summary());
  const grpc::Status status = reader->Finish();
  EXPECT_EQ(status.error_code(), grpc::UNAVAILABLE);
  EXPECT_THAT(status.error_message(), HasSubstr("shut down before the request was done"));
}

}  // namespace
}  // namespace malkus::testing

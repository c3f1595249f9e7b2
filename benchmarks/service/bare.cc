#include "benchmarks/service/bare.h"

#include <grpcpp/grpcpp.h>

#include <iostream>
#include <stdexcept>

#include "malkus/v1/simulation.grpc.pb.h"

namespace malkus::benchmarks {
namespace {

constexpr int kChunkValues = 32'768;

class BareService final : public v1::SimulationService::Service {
 public:
  grpc::Status ListModels(grpc::ServerContext* /*context*/,
                          const v1::ListModelsRequest* /*request*/,
                          v1::ListModelsResponse* /*response*/) override {
    return grpc::Status::OK;
  }

  // t_end is the number of doubles.
  grpc::Status Simulate(grpc::ServerContext* /*context*/, const v1::SimulateRequest* request,
                        grpc::ServerWriter<v1::SimulateResponse>* writer) override {
    v1::SimulateResponse response;
    response.mutable_chunk()->mutable_values()->Resize(kChunkValues, 1.0);
    const auto values = static_cast<std::int64_t>(request->options().t_end());
    for (std::int64_t sent = 0; sent < values; sent += kChunkValues) writer->Write(response);
    return grpc::Status::OK;
  }
};

}  // namespace

void ServeBare() {
  BareService service;
  int port = 0;
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
          .RegisterService(&service)
          .BuildAndStart();
  std::cout << "127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
}

struct BareClient::Impl {
  std::unique_ptr<v1::SimulationService::Stub> stub;
};

BareClient::BareClient(const std::string& address)
    : impl_(new Impl{v1::SimulationService::NewStub(
          grpc::CreateChannel(address, grpc::InsecureChannelCredentials()))}) {}

BareClient::~BareClient() = default;

void BareClient::EmptyCall() {
  grpc::ClientContext context;
  v1::ListModelsResponse response;
  if (!impl_->stub->ListModels(&context, {}, &response).ok()) throw std::runtime_error("no answer");
}

void BareClient::Stream(std::int64_t values) {
  grpc::ClientContext context;
  v1::SimulateRequest request;
  request.mutable_options()->set_t_end(static_cast<double>(values));
  const auto reader = impl_->stub->Simulate(&context, request);
  for (v1::SimulateResponse response; reader->Read(&response);) {
    values -= response.chunk().values_size();
  }
  if (!reader->Finish().ok() || values > 0) throw std::runtime_error("the bare stream was cut");
}

}  // namespace malkus::benchmarks

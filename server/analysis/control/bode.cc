#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "server/analysis/control/control.h"
#include "server/analysis/control/linear/frequency.h"
#include "server/analysis/control/operating_point.h"
#include "server/base/messages.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

// Far more than a plot can show. Each costs the solution of a linear system.
constexpr int kMostOmegas = 100'000;

// A response, and the systems that it is made of. The last is the model with its loops closed.
struct Response {
  std::vector<Transfer> systems;
  enum Kind : std::uint8_t { kPlain, kOpened, kReturnDifference } kind = kPlain;

  Complex operator()(Complex s) const {
    const Transfer::Value first = systems[0].At(s);
    if (kind != kReturnDifference) return kind == kPlain ? first.gain : -first.gain;
    Complex log = systems[1].At(s).log_characteristic - first.log_characteristic;
    if (const double more = systems[1].unread() - systems[0].unread(); more != 0)
      log += more * std::log(1.0 - std::exp(-s * systems[0].period()));
    return std::exp(log) - 1.0;
  }
};

class Responder {
 public:
  Responder(Question& question, const Vector& state, const base::Limits& limits,
            const Engine& engine, v1::Linearization& result)
      : question_(question), state_(state), limits_(limits), engine_(engine), result_(result) {}

  absl::StatusOr<Response> FromInput() {
    absl::StatusOr<Transfer> system =
        TransferOf({.inputs = question_.inputs, .sample_time = question_.sample_time});
    if (!system.ok()) return system.status();
    return Response{{*std::move(system)}};
  }

  // A sampled loop has no transfer function at most of its signals, but it has a return difference:
  // 1 + L is the ratio of its characteristic polynomials, closed and open. That is a loop gain if
  // it is linear in the gain at the break. If it is not, the signal comes round several times in a
  // period, as in the inner loop of a cascade, and the slowest clocks are stopped until it is.
  absl::StatusOr<Response> AroundLoop() {
    const bool is_cycle = question_.subject.period.length > 0;
    PartsWanted wanted = {.inputs = {}, .only_outputs = is_cycle};
    absl::StatusOr<LinearParts> parts = PartsAt(question_, state_, wanted);
    if (!parts.ok()) return parts.status();
    question_.subject.SetParameter(kLoopInput, parts->output_values[0]);
    // A cycle cannot give every output, and only its modes count here.
    if (is_cycle) question_.outputs[0].node = question_.subject.statics.system.graph.Constant(0);
    if ((is_cycle || parts->period > 0) && question_.sample_time) {
      return absl::InvalidArgumentError(expr::Cat(base::Mention("sample_time"),
                                                  " has no effect with ", base::Mention("break_at"),
                                                  " in a model that has its own period"));
    }
    while (is_cycle || parts->period > 0) {
      std::vector<Transfer> systems;
      for (const double gain : {0.5, 0.0, 1.0}) {
        absl::StatusOr<Transfer> system = WithGain(gain, wanted);
        if (!system.ok()) return system.status();
        systems.push_back(*std::move(system));
      }
      // A variable that stands still at this gain alone is a mode of the loop at z = 1.
      if (!is_stable)
        is_stable = IsStable(systems[2], !is_cycle) && systems[2].unread() <= systems[0].unread();
      const Response whole = {{systems[1], systems[2]}, Response::kReturnDifference};
      if (IsHalfOf(whole, {{systems[1], systems[0]}, Response::kReturnDifference})) return whole;
      if (is_cycle) {
        return absl::FailedPreconditionError(
            expr::Cat(name(),
                      " comes round several times in a period of the events, so it has no "
                      "one loop gain; open the loop at a value that they set"));
      }
      result_.add_notes(expr::Cat(name(), " comes round several times in a period of ",
                                  parts->period, ", so the response is that with ",
                                  parts->slowest_path, " stopped"));
      wanted.stopped = parts->slowest;
      parts = PartsAt(question_, state_, wanted);
      if (!parts.ok()) return parts.status();
    }
    wanted.inputs = {kLoopInput};
    wanted.sample_time = question_.sample_time;
    absl::StatusOr<Transfer> open = WithGain(0, wanted);
    if (!open.ok()) return open.status();
    std::optional<Transfer> closed = open->Closed();
    if (!closed) return absl::FailedPreconditionError("the loop has a gain of exactly -1");
    if (wanted.sample_time)
      result_.add_notes("the loop is taken to be sampled and held at " + name());
    return Response{{*std::move(open), *std::move(closed)}, Response::kOpened};
  }

  // Of the whole model, if the response is not.
  std::optional<bool> is_stable;

 private:
  const std::string& name() const { return question_.outputs[0].name; }

  absl::StatusOr<Transfer> TransferOf(const PartsWanted& wanted) {
    if (question_.subject.period.length == 0) {
      const absl::StatusOr<LinearParts> parts = PartsAt(question_, state_, wanted);
      if (!parts.ok()) return parts.status();
      if (parts->period == 0) return Transfer(*parts);
    }
    const absl::StatusOr<StateSpace> map = StateSpaceAt(question_, state_, wanted, limits_);
    if (!map.ok()) return map.status();
    return Transfer(*map);
  }

  absl::StatusOr<Transfer> WithGain(double gain, const PartsWanted& wanted) {
    Subject& subject = question_.subject;
    subject.SetParameter(kChangeOfGain, gain - 1);
    if (subject.period.length == 0) return TransferOf(wanted);
    const Vector before = subject.plant->RatesAt(subject.plant->PointOf(state_)).values;
    subject.MakePlant({}, engine_);
    const Plant::Rates after = subject.plant->RatesAt(state_);
    if (((after.values - before).array().abs() <= 1e4 * after.rounding.array() + 1e-12).all())
      return TransferOf(wanted);
    return absl::FailedPreconditionError(
        name() +
        " changes within the period of the events; open the loop at a value that they set");
  }

  static bool IsHalfOf(const Response& whole, const Response& half) {
    // Off the axis, and from the Nyquist frequency down to where rounding takes over.
    for (const double angle : {2.9, 1.0, 0.2, 0.03, 0.004}) {
      const Complex s = Complex(0.1, 1) * angle / whole.systems[0].period();
      const Complex gain = whole(s);
      if (std::abs(gain - 2.0 * half(s)) > 1e-6 * std::abs(gain) + 1e-9) return false;
    }
    return true;
  }

  Question& question_;
  const Vector& state_;
  const base::Limits& limits_;
  const Engine& engine_;
  v1::Linearization& result_;
};

absl::StatusOr<Question> ReadBodeQuestion(const v1::BodeRequest& request,
                                          const base::Limits& limits, const Engine& engine) {
  using base::Mention;
  using expr::Cat;
  const auto is_frequency = [](double omega) { return omega >= 0 && omega <= 1e100; };
  if (request.omega_size() > kMostOmegas || !std::ranges::all_of(request.omega(), is_frequency))
    return absl::InvalidArgumentError(
        Cat(Mention("omega"), " takes at most ", kMostOmegas, " frequencies, from 0 to 1e100"));
  v1::LinearizeRequest common = CommonFieldsOf(request);
  const bool opens = !request.break_at().empty();
  const absl::Status ambiguous = absl::InvalidArgumentError(
      Cat("a response needs one of ", Mention("inputs"), " and one of ", Mention("outputs"),
          ", or else one signal in ", Mention("break_at"), "; of an array, name one element"));
  if (opens ? request.inputs_size() + request.outputs_size() > 0 : request.outputs().empty())
    return ambiguous;
  if (opens) common.add_outputs(request.break_at());
  absl::StatusOr<Question> question = ReadQuestion(common, limits, engine, opens);
  if (question.ok() && (question->outputs.size() != 1 || (!opens && question->inputs.size() != 1)))
    return ambiguous;
  return question;
}

void AddMargins(const Curve& curve, v1::BodeResponse& response) {
  v1::Linearization& result = *response.mutable_linearization();
  if (const std::optional<Curve::Margin> margin = curve.GainMargin()) {
    response.set_gain_margin_db(margin->size + 0.0);
    response.set_gain_margin_omega(margin->omega);
  } else {
    result.add_notes("there is no gain margin: the phase never crosses -180°");
  }
  if (const std::optional<Curve::Margin> margin = curve.PhaseMargin()) {
    response.set_phase_margin_degrees(margin->size + 0.0);
    response.set_phase_margin_omega(margin->omega);
  } else {
    result.add_notes("there is no phase margin: the magnitude never crosses 1");
  }
}

}  // namespace

absl::StatusOr<v1::BodeResponse> Bode(const v1::BodeRequest& request, const base::Limits& limits,
                                      const Engine& engine) {
  absl::StatusOr<Question> question = ReadBodeQuestion(request, limits, engine);
  if (!question.ok()) return question.status();
  v1::BodeResponse response;
  v1::Linearization& result = *response.mutable_linearization();
  const auto point = ReportOperatingPoint(*question, engine, /*is_design=*/true, result);
  if (!point.ok()) return point.status();
  for (Index i = 0; i < point->state.size(); ++i) {
    if (i >= question->subject.statics.variables && question->NameOf(i) == question->paths[i])
      continue;
    result.add_states(question->NameOf(i));
    result.add_equilibrium(point->state[i] + 0.0);
  }

  const bool opens = !request.break_at().empty();
  Responder responder(*question, point->state, limits, engine, result);
  const absl::StatusOr<Response> function = opens ? responder.AroundLoop() : responder.FromInput();
  if (!function.ok()) return function.status();
  const std::vector<Transfer>& systems = function->systems;
  const Curve curve(std::cref(*function), systems, systems[0].LeastLag(),
                    std::span(request.omega().data(), request.omega_size()));
  const std::string& output = question->outputs[0].name;
  if (curve.is_zero()) {
    return absl::FailedPreconditionError(
        opens ? "no loop passes through " + output +
                    " at this equilibrium. A limit may be active, a quantiser with no clock may "
                    "cut the loop, or only its own component may read it"
              : question->inputs[0].path + " has no effect on " + output + " at this equilibrium");
  }
  const double period = systems[0].period();
  if (period > 0) result.set_sample_time(period);
  const bool is_exact = question->subject.period.length == 0;
  result.set_stable(responder.is_stable ? *responder.is_stable
                                        : IsStable(systems.back(), is_exact));
  if (!result.stable()) {
    result.add_notes(
        opens ? "the closed loop is not stable, whatever its margins are"
              : "the model is not stable here, so a run will not settle to this response");
  }
  if (opens) AddMargins(curve, response);
  const std::vector<double> omegas =
      request.omega().empty() ? curve.Overview()
                              : std::vector(request.omega().begin(), request.omega().end());
  for (const double omega : omegas) {
    const Curve::Sample sample = curve.At(omega);
    response.add_omega(omega);
    response.add_magnitude(sample.magnitude);
    response.add_phase(sample.phase * 180 / std::numbers::pi + 0.0);
  }
  if (std::ranges::max(omegas) > curve.followed_to()) {
    result.add_notes(absl::StrFormat("above omega = %.6g, the phase may be out by whole turns",
                                     curve.followed_to()));
  }
  if (std::ranges::max(omegas) * period > std::numbers::pi * (1 + 1e-9)) {
    result.add_notes(
        absl::StrFormat("above the Nyquist frequency, %.6g, the response only mirrors that below",
                        std::numbers::pi / period));
  }
  return response;
}

}  // namespace malkus::control

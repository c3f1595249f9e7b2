#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "server/analysis/control/design/design.h"
#include "server/engine/expr/text.h"

namespace malkus::control {
namespace {

// Makes names for ports out of paths: motor_w from motor.w, and q_0 from q[0].
class PortNames {
 public:
  std::string Add(const std::string& path, std::string_view ending = "") {
    std::string name;
    for (const char byte : path) {
      const bool fits = absl::ascii_isalnum(byte) || byte == '_' || (byte & 0x80) != 0;
      if (fits || !name.ends_with('_')) name += fits ? byte : '_';
    }
    if (name.ends_with('_') && !path.ends_with('_')) name.pop_back();
    if (name.empty() || absl::ascii_isdigit(name[0])) name.insert(0, "y");
    for (name += ending; !taken_.insert(name).second;) name += '_';
    return name;
  }

 private:
  std::set<std::string> taken_ = {"t"};
};

// In YAML's single quotes, since a plain `y` or `on` is a truth value to some readers.
std::string Key(const std::string& name) { return "  '" + name + "': "; }

}  // namespace

std::string WriteObserver(const v1::Linearization& linear, const v1::Matrix& gain) {
  using expr::Cat;
  PortNames names;
  std::vector<Term> states, inputs, sensors, surprises;
  std::string ports;
  const auto add = [&](std::vector<Term>& list, const std::string& path, std::string_view ending,
                       double value, std::string_view meaning) {
    list.push_back({names.Add(path, ending), value});
    ports += Cat(Key(list.back().name), "{description: '", meaning,
                 absl::StrReplaceAll(path, {{"'", "''"}, {"\n", " "}}), "'}\n");
  };
  for (int i = 0; i < linear.inputs_size(); ++i)
    add(inputs, linear.inputs(i), "", linear.input_values(i), "the value given to ");
  for (int i = 0; i < linear.outputs_size(); ++i)
    add(sensors, linear.outputs(i), "", linear.output_values(i), "the measured ");
  for (int i = 0; i < linear.states_size(); ++i)
    add(states, linear.states(i), "_hat", linear.equilibrium(i), "the estimate of ");
  for (const std::string& path : linear.outputs())
    add(surprises, path, "_innovation", 0, "what the estimate does not explain of ");

  const auto values = [](const std::vector<Term>& terms) {
    std::string text;
    for (const Term& each : terms) text += Cat(Key(each.name), each.origin, "\n");
    return text;
  };
  const bool is_sampled = linear.has_sample_time();
  std::string text = "description: A steady Kalman filter, for use near one equilibrium.\n";
  if (is_sampled) text += Cat("clock: ", linear.sample_time(), "\n");
  text += "inputs:\n" + values(inputs) + values(sensors) + "outputs:\n";
  for (int i = 0; i < linear.outputs_size(); ++i) {
    std::string sum = Deviation(sensors[i]);
    AppendTerms(-1, linear.c().rows(i), states, sum);
    AppendTerms(-1, linear.d().rows(i), inputs, sum);
    text += Key(surprises[i].name) + sum + "\n";
  }
  text += is_sampled ? "updates:\n" : "odes:\n";
  for (int i = 0; i < linear.states_size(); ++i) {
    const double drift = DriftOf(linear, i);
    const double constant = is_sampled ? states[i].origin + drift * linear.sample_time() : drift;
    std::string sum = constant == 0 ? "" : expr::NumberText(constant);
    AppendTerms(1, linear.a().rows(i), states, sum);
    AppendTerms(1, linear.b().rows(i), inputs, sum);
    AppendTerms(1, gain.rows(i), surprises, sum);
    text += Key(states[i].name) + (sum.empty() ? "0" : sum) + "\n";
  }
  return text + "initial:\n" + values(states) + "ports:\n" + ports;
}

}  // namespace malkus::control

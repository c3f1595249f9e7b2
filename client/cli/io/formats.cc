#include "client/cli/io/formats.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace malkus::cli {
namespace {

struct FormatNames {
  const char* name;
  const char* extensions;  // Each has a space on both sides. The usual one is first.
};

// In the order of Format.
constexpr auto kFormats = std::to_array<FormatNames>({
    {"plain text", " .txt "},
    {"CSV", " .csv "},
    {"JSON", " .json .yaml .yml "},  // JSON is YAML too.
    {"a NumPy array", " .npy "},
    {"YAML", " .yaml .yml "},
    {"LaTeX", " .tex "},
    {"C", " .c "},
    {"SVG", " .svg "},
    {"HTML", " .html .htm "},
    {"an FMU", " .fmu "},
    {"a table with tabs", " .tsv .tab "},
    {"a checkpoint", ""},
    {"a folder", ""},
});

constexpr char kPromisingExtensions[] =
    " .csv .json .npy .yaml .yml .tex .svg .html .htm "
    ".tsv .tab .jsonl .ndjson .xml .sbml .toml .c .py "
    ".xlsx .xlsm .xlsb .xls .ods .docx .doc .odt .pptx .pdf .ps .eps "
    ".npz .parquet .feather .arrow .h5 .hdf5 .hdf .nc .mat .pkl .pickle .rds .rdata .sqlite .db "
    ".png .jpg .jpeg .gif .tif .tiff .webp .bmp .svgz .wav .fmu .gz .bz2 .xz .zst .zip .tar .tgz ";

}  // namespace

absl::Status CheckExtension(const std::string& path, Format format) {
  const std::string extension = std::filesystem::path(path).extension();
  const std::string listed = " " + absl::AsciiStrToLower(extension) + " ";
  const auto& [name, extensions] = kFormats[static_cast<int>(format)];
  // A picture under another name opens nowhere.
  const bool free = !absl::StrContains(kPromisingExtensions, listed) && format != Format::kSvg;
  if (free || absl::StrContains(extensions, listed)) return absl::OkStatus();
  const absl::string_view usual = absl::string_view(extensions).substr(0, 7);
  return absl::InvalidArgumentError(
      absl::StrCat("the name ", path, " does not fit the result, which is ", name, "; ",
                   usual.empty() ? "leave out " + extension
                                 : absl::StrCat("end it in", usual.substr(0, usual.find(' ', 1))),
                   listed == " .json " && format <= Format::kCsv ? ", or give --json" : ""));
}

}  // namespace malkus::cli

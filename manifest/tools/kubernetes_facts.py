#!/usr/bin/env python3
"""Write manifest/src/schema/{resources,types}.txt, the facts about Kubernetes' own kinds.

Discovery and OpenAPI come from the API server that kubectl points at. What they leave out
(pointers, omitempty, protobuf numbers, the life of each API) is read from the Go types of the same
release, which `go mod download` fetches. schema/table.rs describes the format.
"""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

OUTPUT = Path(__file__).parent.parent / "src" / "schema"
OLDEST_MINOR = 16
# Beta APIs introduced from 1.24 on are off by default, unless they replace an older beta.
LAST_DEFAULT_BETA = 23
DEFAULT_LATE_BETAS = {"flowcontrol.v1beta3"}
# Its Go type is gone, so its objects are kept as they come.
POD_SECURITY_POLICY = (
    "policy/v1beta1 PodSecurityPolicy podsecuritypolicies podsecuritypolicy cluster - 10 25 psp -"
    " create,delete,deletecollection,get,list,patch,update,watch"
)
SCALARS = {
    "bool": "bool",
    "int32": "i32",
    "int64": "i64",
    "float64": "float",
    "string": "string",
    "types.UID": "string",
    "[]byte": "bytes",
    "resource.Quantity": "quantity",
    "intstr.IntOrString": "intorstring",
    "runtime.RawExtension": "raw",
    "meta.v1.Time": "time",
    "meta.v1.MicroTime": "microtime",
    "meta.v1.FieldsV1": "raw",
}
# A schema or something else, told apart by the JSON type.
UNIONS = ("JSONSchemaPropsOrArray", "JSONSchemaPropsOrBool", "JSONSchemaPropsOrStringArray")
STRUCT_SCALARS = {"quantity", "intorstring", "raw", "time", "microtime"}


def run(*command: str) -> Json:
    result: Json = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return result


def get(path: str) -> Json:
    return run("kubectl", "get", "--raw", path)


def package_of(import_path: str) -> str:
    """`k8s.io/api/apps/v1` is `apps.v1`, and `k8s.io/apimachinery/pkg/types` is `types`."""
    *_, parent, last = import_path.split("/")
    return f"{parent}.{last}" if re.match(r"v\d", last) else last


@dataclass
class Member:
    type: str
    tags: dict[str, str]


class GoTypes:
    """The structs, named types and API lifetimes of some Go packages, by `package.Name`."""

    def __init__(self, folders: list[Path]) -> None:
        self.structs: dict[str, list[Member]] = {}
        self.aliases: dict[str, str] = {}
        self.lives: dict[str, dict[str, int]] = {}
        self.groups: dict[str, str] = {}
        for folder in folders:
            for file in sorted(folder.glob("*.go")):
                if not file.name.endswith(("_test.go", ".pb.go")):
                    self.read(package_of(str(folder)), file.read_text())

    def read(self, package: str, source: str) -> None:
        source = re.sub(r"(?ms)^\s*/\*.*?\*/", "", source)
        imports = {
            alias or path.split("/")[-1]: package_of(path)
            for alias, path in re.findall(r'(?m)^(?:import |\t)(\w*) ?"(k8s\.io/[^"]+)"', source)
        }

        def qualify(match: re.Match[str]) -> str:
            alias, name = match.groups()
            return f"{imports.get(alias, alias) if alias else package}.{name}"

        def qualified(go_type: str) -> str:
            return re.sub(r"(?:(\w+)\.)?\b([A-Z]\w*)", qualify, go_type)

        for name, body in re.findall(r"(?ms)^type (\w+) struct ?\{(\}|.*?^\})", source):
            members = re.findall(r"(?m)^\t(?:\w+\s+)?([^\s/]+)\s+`([^`]*)`", body)
            self.structs[f"{package}.{name}"] = [
                Member(qualified(go_type), dict(re.findall(r'(\w+):"([^"]*)"', tags)))
                for go_type, tags in members
            ]
        for name, target in re.findall(r"(?m)^type (\w+) (?:= )?(\S+)(?: //.*)?$", source):
            if not target.startswith("struct"):
                self.aliases[f"{package}.{name}"] = qualified(target)
        life = r"\(in \*(\w+)\) APILifecycle(Introduced|Removed)\(.*\n\treturn 1, (\d+)"
        for name, event, minor in re.findall(life, source):
            self.lives.setdefault(f"{package}.{name}", {})[event] = int(minor)
        for group in re.findall(r'(?m)^const GroupName = "(.*)"', source):
            self.groups[package] = group

    def resolve(self, go_type: str) -> str:
        """The table's spelling of a Go type."""
        go_type = go_type.removeprefix("*")
        package, _, name = go_type.rpartition(".")
        if go_type in SCALARS:
            return SCALARS[go_type]
        if go_type.startswith("[]"):
            return "[]" + self.resolve(go_type[2:])
        if go_type.startswith("map["):
            return "{}" + self.resolve(go_type.partition("]")[2])
        if go_type in self.aliases:
            return self.resolve(self.aliases[go_type])
        if name in UNIONS:
            return f"?{package}.JSONSchemaProps"
        return "raw" if name == "JSON" else go_type

    def fields(self, struct: str, numbers: str = "") -> Iterator[tuple[str, Member, str]]:
        """Name, member and protobuf path of each JSON field, embedded structs flattened."""
        for member in self.structs[struct]:
            name = member.tags.get("json", "-").split(",")[0]
            tag = member.tags.get("protobuf")
            typed = struct != "meta.v1.TypeMeta"
            number = numbers + tag.split(",")[1] if tag and typed else "0"
            if not name:
                yield from self.fields(member.type, number + ".")
            elif name != "-":
                yield name, member, number


class Tables:
    def __init__(self, go: GoTypes) -> None:
        self.go = go
        self.open_api: Json = {}
        self.types: dict[str, str] = {}
        for path in get("/openapi/v3")["paths"]:
            if re.search(r"/v\d$", path) and path.startswith("api"):
                for name, schema in get(f"/openapi/v3/{path}")["components"]["schemas"].items():
                    self.open_api[".".join(name.split(".")[-3:])] = schema

    def documented(self, struct: str) -> Json:
        """A struct's OpenAPI schema. A removed API borrows that of its successor."""
        group, _, name = struct.split(".")
        group = "networking" if group == "extensions" else group
        for candidate in (struct, f"{group}.v2.{name}", f"{group}.v1.{name}"):
            if candidate in self.open_api:
                schema: Json = self.open_api[candidate]
                return schema
        return {}

    def add_type(self, struct: str) -> None:
        if struct in self.types or struct not in self.go.structs:
            return
        self.types[struct] = ""
        schema = self.documented(struct)
        columns = [struct + (" atomic" if schema.get("x-kubernetes-map-type") == "atomic" else "")]
        for name, member, number in sorted(self.go.fields(struct), key=lambda field: field[0]):
            spelled = self.go.resolve(member.type)
            self.add_type(spelled.lstrip("[]{}?"))
            words = [name, spelled, number, self.presence(member, spelled)]
            if name in schema.get("required", []):
                words.append("required")
            words += attributes(member, schema.get("properties", {}).get(name, {}))
            columns.append(" ".join(words))
        self.types[struct] = "\t".join(columns)

    def presence(self, member: Member, spelled: str) -> str:
        options = member.tags["json"].split(",")[1:]
        if member.type.startswith("*"):
            return "optional" if "omitempty" in options else "nullable"
        is_struct = spelled in self.go.structs or spelled in STRUCT_SCALARS
        omitted = "omitzero" in options or ("omitempty" in options and not is_struct)
        return "omitempty" if omitted else "always"

    def resources(self) -> list[str]:
        served: list[tuple[str, str, Json, list[Json]]] = []
        groups = [g for g in get("/apis")["groups"] if g["name"] in self.go.groups.values()]
        versions = [v["groupVersion"] for g in groups for v in g["versions"]]
        for api_version in ["v1", *versions]:
            group, _, version = api_version.rpartition("/")
            entries = get(f"/apis/{api_version}" if group else "/api/v1")["resources"]
            for entry in (e for e in entries if "/" not in e["name"]):
                below = [e for e in entries if e["name"].startswith(entry["name"] + "/")]
                served.append((group, version, entry, below))
        rows = [self.row(*resource) for resource in served]
        for struct, life in sorted(self.go.lives.items()):
            package, _, kind = struct.rpartition(".")
            by_default = life["Introduced"] <= LAST_DEFAULT_BETA or package in DEFAULT_LATE_BETAS
            if "beta" in package and by_default and life["Removed"] > OLDEST_MINOR:
                group = self.go.groups[package]
                successor = "networking.k8s.io" if group == "extensions" else group
                like = [r for r in served if (r[0], r[2]["kind"]) == (successor, kind)]
                if like:
                    rows.append(self.row(group, package.split(".")[1], *like[0][2:]))
        return [*rows, POD_SECURITY_POLICY]

    def row(self, group: str, version: str, entry: Json, below: list[Json]) -> str:
        package = next(
            package
            for package, name in self.go.groups.items()
            if name == group and package.endswith("." + version)
        )
        struct = f"{package}.{entry['kind']}"
        self.add_type(struct)
        life = self.go.lives.get(struct, {})
        columns = [
            f"{group}/{version}" if group else version,
            entry["kind"],
            entry["name"],
            entry["singularName"],
            "namespaced" if entry["namespaced"] else "cluster",
            struct,
            str(life.get("Introduced", 0)),
            str(life.get("Removed", "-")),
            *(",".join(entry.get(key, [])) or "-" for key in ("shortNames", "categories", "verbs")),
        ]
        for sub in below:
            api_version = "/".join(sub[key] for key in ("group", "version") if key in sub)
            name = sub["name"].split("/")[1]
            columns.append(f"{name}:{api_version}:{sub['kind']}:{','.join(sub['verbs'])}")
        return " ".join(columns)


def attributes(member: Member, schema: Json) -> Iterator[str]:
    strategies = member.tags.get("patchStrategy", "").replace("|", ",").split(",")
    merge_key = member.tags.get("patchMergeKey")
    list_type = schema.get("x-kubernetes-list-type")
    if list_type == "map":
        yield "keys=" + ",".join(schema["x-kubernetes-list-map-keys"])
    elif list_type is None and "merge" in strategies:
        yield f"keys={merge_key}" if merge_key else "set"
    elif list_type == "set":
        yield "set"
    if "x-kubernetes-map-type" in schema:
        yield schema["x-kubernetes-map-type"]
    for strategy in filter(None, strategies):
        yield f"merge={merge_key}" if strategy == "merge" and merge_key else strategy
    if schema.get("default"):
        yield "default=" + json.dumps(schema["default"], separators=(",", ":"))
    choices = schema.get("enum") or schema.get("items", {}).get("enum")
    if choices:
        yield "enum=" + "|".join(choices)


def main() -> None:
    release = get("/version")["gitVersion"]
    tag = re.sub(r"^v1\.(\d+\.\d+).*", r"v0.\1", release)
    folders: list[Path] = []
    for module, pattern in [
        ("api", "*/v*"),
        ("apimachinery", "pkg/apis/meta/v1"),
        ("apiextensions-apiserver", "pkg/apis/apiextensions/v*"),
        ("kube-aggregator", "pkg/apis/apiregistration/v*"),
    ]:
        root = Path(run("go", "mod", "download", "-json", f"k8s.io/{module}@{tag}")["Dir"])
        folders += sorted(path for path in root.glob(pattern) if path.parent.name != "testdata")
    tables = Tables(GoTypes(folders))
    resources = tables.resources()
    for struct in (
        "authentication.v1.TokenRequest",
        "autoscaling.v1.Scale",
        "meta.v1.DeleteOptions",
        "meta.v1.ListMeta",
        "policy.v1.Eviction",
    ):
        tables.add_type(struct)
    header = (
        f"# Generated by tools/kubernetes_facts.py from Kubernetes {release}"
        " (the Kubernetes Authors, Apache-2.0)."
    )
    types = [line for _, line in sorted(tables.types.items())]
    for name, lines in (("resources.txt", resources), ("types.txt", types)):
        (OUTPUT / name).write_text("\n".join([header, *lines]) + "\n")


if __name__ == "__main__":
    main()

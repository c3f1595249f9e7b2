"""Writes small SBML files, with formulas in Python's notation."""

import ast

OPERATORS = {
    ast.Add: "plus", ast.Sub: "minus", ast.Mult: "times", ast.Div: "divide", ast.Pow: "power",
    ast.USub: "minus", ast.Not: "not", ast.And: "and", ast.Or: "or", ast.Lt: "lt", ast.LtE: "leq",
    ast.Gt: "gt", ast.GtE: "geq", ast.Eq: "eq", ast.NotEq: "neq",
}  # fmt: skip
COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true"'
# In the order of the specification.
LISTS = {
    "functionDefinition": "listOfFunctionDefinitions",
    "compartment": "listOfCompartments",
    "species": "listOfSpecies",
    "parameter": "listOfParameters",
    "initialAssignment": "listOfInitialAssignments",
    "assignmentRule": "listOfRules",
    "rateRule": "listOfRules",
    "algebraicRule": "listOfRules",
    "constraint": "listOfConstraints",
    "reaction": "listOfReactions",
    "event": "listOfEvents",
    "comp:submodel": "comp:listOfSubmodels",
}


def symbol(name):
    return f'<csymbol definitionURL="http://www.sbml.org/sbml/symbols/{name}">{name}</csymbol>'


def content(node):
    """Return MathML. TIME and AVOGADRO are SBML's symbols, and m.NAME is MathML's element."""
    match node:
        case ast.Constant(value):
            return f"<cn>{value}</cn>"
        case ast.Name("TIME" | "AVOGADRO" as name):
            return symbol(name.lower())
        case ast.Name(name):
            return f"<ci>{name}</ci>"
        case ast.Attribute(attr=name):
            return symbol(name) if name in ("delay", "rateOf") else f"<{name.rstrip('_')}/>"
        case ast.IfExp(test, body, other):
            piece = f"<piece>{content(body)}{content(test)}</piece>"
            return f"<piecewise>{piece}<otherwise>{content(other)}</otherwise></piecewise>"
        case ast.Lambda(arguments, body):
            names = "".join(f"<bvar><ci>{each.arg}</ci></bvar>" for each in arguments.args)
            return f"<lambda>{names}{content(body)}</lambda>"
        case ast.keyword(name, value):
            return f"<{name}>{content(value)}</{name}>"
        case ast.Call(function, operands, qualifiers):
            return f"<apply>{''.join(map(content, [function, *qualifiers, *operands]))}</apply>"
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            operands = [left, right]
        case ast.UnaryOp(operator, operand):
            operands = [operand]
        case ast.BoolOp(operator, operands):
            pass
    return f"<apply><{OPERATORS[type(operator)]}/>{''.join(map(content, operands))}</apply>"


def math(formula):
    inside = content(ast.parse(str(formula), mode="eval").body)
    return f'<math xmlns="http://www.w3.org/1998/Math/MathML">{inside}</math>'


def tag(name, inside="", /, **attributes):
    words = {k: str(v).lower() if isinstance(v, bool) else v for k, v in attributes.items()}
    prefix = "comp:" if name.startswith("comp:") else ""
    text = "".join(f' {prefix}{key}="{value}"' for key, value in words.items() if value is not None)
    return f"<{name}{text}>{inside}</{name}>"


def listed(name, items):
    items = list(items)
    return tag(name, "\n" + "\n".join(items) + "\n") if items else ""


def body(*parts):
    lists = {name: [] for name in LISTS.values()}
    for part in parts:
        lists[LISTS[part[1:].replace(">", " ").split()[0]]].append(part)
    return "".join(listed(name, items) for name, items in lists.items())


def document(*parts, level=3, version=2, packages="", after="", **attributes):
    space = f"http://www.sbml.org/sbml/level{level}/version{version}" + "/core" * (level == 3)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<sbml xmlns="{space}" level="{level}" version="{version}" {packages}>\n'
        f"{tag('model', body(*parts), id='test', **attributes)}{after}</sbml>\n"
    )


def compartment(name="cell", size=1, constant=True):
    return tag("compartment", id=name, size=size, spatialDimensions=3, constant=constant)


def species(name, amount=None, concentration=None, inside="", **attributes):
    defaults = {"hasOnlySubstanceUnits": False, "boundaryCondition": False, "constant": False}
    return tag(
        "species",
        inside,
        id=name,
        compartment="cell",
        initialAmount=amount,
        initialConcentration=concentration,
        **defaults | attributes,
    )


def parameter(name, value=None, constant=True, inside=""):
    return tag("parameter", inside, id=name, value=value, constant=constant)


def variable(name, value=None):
    return parameter(name, value, constant=False)


def function(name, formula):
    return tag("functionDefinition", math(formula), id=name)


def initially(name, formula):
    return tag("initialAssignment", math(formula), symbol=name)


def always(name, formula):
    return tag("assignmentRule", math(formula), variable=name)


def rate(name, formula):
    return tag("rateRule", math(formula), variable=name)


def zero(formula):
    return tag("algebraicRule", math(formula))


def reaction(name, reactants, products, law, local=None, **attributes):
    """Each side maps species to numbers, or to the ids of their stoichiometries."""

    def reference(of, count):
        if isinstance(count, str):
            return tag("speciesReference", id=count, species=of, constant=False)
        return tag("speciesReference", species=of, stoichiometry=count, constant=True)

    inside = listed("listOfReactants", map(reference, reactants, reactants.values()))
    inside += listed("listOfProducts", map(reference, products, products.values()))
    locals_ = (tag("localParameter", id=key, value=value) for key, value in (local or {}).items())
    inside += tag("kineticLaw", math(law) + listed("listOfLocalParameters", locals_))
    return tag("reaction", inside, id=name, reversible=True, **attributes)


def event(when, delay=None, priority=None, early=True, persistent=True, before=True, **values):
    inside = tag("trigger", math(when), initialValue=before, persistent=persistent)
    inside += tag("delay", math(delay)) if delay is not None else ""
    inside += tag("priority", math(priority)) if priority is not None else ""
    sets = (tag("eventAssignment", math(value), variable=name) for name, value in values.items())
    inside += listed("listOfEventAssignments", sets)
    return tag("event", inside, useValuesFromTriggerTime=early)


def submodel(name="a", **attributes):
    return tag("comp:submodel", id=name, modelRef="part", **attributes)


def replacing(**attributes):
    """Return what makes an element replace one of the submodel a."""
    replaced = tag("comp:replacedElement", submodelRef="a", **attributes)
    return listed("comp:listOfReplacedElements", [replaced])


def hierarchy(inner, *parts):
    """Return a document whose submodels are made of the inner parts."""
    definition = f'<comp:modelDefinition id="part">{body(*inner)}</comp:modelDefinition>'
    after = listed("comp:listOfModelDefinitions", [definition])
    return document(*parts, packages=COMP, after=after)


def using(source):
    """Return a document whose submodel a is that file's model."""
    external = tag("comp:externalModelDefinition", id="part", source=source)
    after = "\n" + listed("comp:listOfExternalModelDefinitions", [external])
    return document(submodel(), packages=COMP, after=after)

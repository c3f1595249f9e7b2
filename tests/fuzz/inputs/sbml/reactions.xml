<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1" >
<model id="test"><listOfFunctionDefinitions>
<functionDefinition id="f"><math xmlns="http://www.w3.org/1998/Math/MathML"><lambda><bvar><ci>a</ci></bvar><bvar><ci>b</ci></bvar><apply><divide/><apply><times/><ci>a</ci><ci>b</ci></apply><apply><plus/><cn>1</cn><ci>a</ci></apply></apply></lambda></math></functionDefinition>
</listOfFunctionDefinitions><listOfCompartments>
<compartment id="cell" size="1" spatialDimensions="3" constant="false"></compartment>
</listOfCompartments><listOfSpecies>
<species id="A" compartment="cell" initialAmount="2" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"></species>
<species id="B" compartment="cell" initialConcentration="1" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"></species>
<species id="C" compartment="cell" initialAmount="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"></species>
</listOfSpecies><listOfParameters>
<parameter id="k" value="1" constant="true"></parameter>
<parameter id="x" constant="false"></parameter>
<parameter id="y" value="1" constant="false"></parameter>
</listOfParameters><listOfInitialAssignments>
<initialAssignment symbol="y"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><cn>2</cn><ci>A</ci></apply></math></initialAssignment>
</listOfInitialAssignments><listOfRules>
<rateRule variable="cell"><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>0.1</cn></math></rateRule>
<assignmentRule variable="n"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><plus/><cn>1</cn><csymbol definitionURL="http://www.sbml.org/sbml/symbols/time">time</csymbol></apply></math></assignmentRule>
<algebraicRule><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><minus/><apply><plus/><ci>x</ci><ci>y</ci></apply><apply><csymbol definitionURL="http://www.sbml.org/sbml/symbols/delay">delay</csymbol><ci>A</ci><cn>1</cn></apply></apply></math></algebraicRule>
</listOfRules><listOfReactions>
<reaction id="J" reversible="true" fast="false"><listOfReactants>
<speciesReference species="A" stoichiometry="1" constant="true"></speciesReference>
</listOfReactants><listOfProducts>
<speciesReference id="n" species="B" constant="false"></speciesReference>
</listOfProducts><kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><piecewise><piece><apply><ci>f</ci><ci>A</ci><ci>k</ci></apply><apply><lt/><ci>B</ci><cn>3</cn></apply></piece><otherwise><apply><sin/><ci>y</ci></apply></otherwise></piecewise></math><listOfLocalParameters>
<localParameter id="k" value="2"></localParameter>
</listOfLocalParameters></kineticLaw></reaction>
<reaction id="Q" reversible="true" fast="true"><listOfReactants>
<speciesReference species="B" stoichiometry="1" constant="true"></speciesReference>
</listOfReactants><listOfProducts>
<speciesReference species="C" stoichiometry="2" constant="true"></speciesReference>
</listOfProducts><kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><minus/><apply><times/><ci>k</ci><ci>B</ci></apply><ci>C</ci></apply></math></kineticLaw></reaction>
</listOfReactions><listOfEvents>
<event useValuesFromTriggerTime="true"><trigger initialValue="false" persistent="false"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><lt/><ci>A</ci><cn>1</cn></apply></math></trigger><delay><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>1</cn></math></delay><priority><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>k</ci></math></priority><listOfEventAssignments>
<eventAssignment variable="A"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><factorial/><cn>3</cn></apply></math></eventAssignment>
<eventAssignment variable="y"><math xmlns="http://www.w3.org/1998/Math/MathML"><cn>2</cn></math></eventAssignment>
</listOfEventAssignments></event>
</listOfEvents></model></sbml>

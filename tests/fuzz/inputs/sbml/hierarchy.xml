<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2" xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true">
<model id="test"><listOfParameters>
<parameter id="k" value="3" constant="true"><comp:listOfReplacedElements>
<comp:replacedElement comp:submodelRef="a" comp:idRef="k"></comp:replacedElement>
</comp:listOfReplacedElements></parameter>
</listOfParameters><comp:listOfSubmodels>
<comp:submodel comp:id="a" comp:modelRef="part"></comp:submodel>
<comp:submodel comp:id="b" comp:modelRef="other" comp:timeConversionFactor="k"></comp:submodel>
</comp:listOfSubmodels></model><comp:listOfModelDefinitions>
<comp:modelDefinition id="part"><listOfParameters>
<parameter id="x" value="1" constant="false"></parameter>
<parameter id="k" value="1" constant="true"></parameter>
<parameter id="r" constant="false"></parameter>
</listOfParameters><listOfRules>
<rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><apply><minus/><ci>k</ci></apply><ci>x</ci></apply></math></rateRule>
<assignmentRule variable="r"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><csymbol definitionURL="http://www.sbml.org/sbml/symbols/rateOf">rateOf</csymbol><ci>x</ci></apply></math></assignmentRule>
</listOfRules></comp:modelDefinition>
</comp:listOfModelDefinitions><comp:listOfExternalModelDefinitions>
<comp:externalModelDefinition comp:id="other" comp:source="part.yaml"></comp:externalModelDefinition>
</comp:listOfExternalModelDefinitions></sbml>
#import
<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2" >
<model id="test"><listOfParameters>
<parameter id="x" value="1" constant="false"></parameter>
<parameter id="k" value="1" constant="true"></parameter>
<parameter id="r" constant="false"></parameter>
</listOfParameters><listOfRules>
<rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><apply><minus/><ci>k</ci></apply><ci>x</ci></apply></math></rateRule>
<assignmentRule variable="r"><math xmlns="http://www.w3.org/1998/Math/MathML"><apply><csymbol definitionURL="http://www.sbml.org/sbml/symbols/rateOf">rateOf</csymbol><ci>x</ci></apply></math></assignmentRule>
</listOfRules></model></sbml>

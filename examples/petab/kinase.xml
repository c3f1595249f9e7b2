<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="kinase" name="A protein that a stimulus turns on">
    <listOfCompartments>
      <compartment id="cell" size="2" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="idle" compartment="cell" initialConcentration="1" hasOnlySubstanceUnits="false"
               boundaryCondition="false" constant="false"/>
      <species id="active" compartment="cell" initialConcentration="0" hasOnlySubstanceUnits="false"
               boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="basal" value="1" constant="true"/>
      <parameter id="gain" value="1" constant="true"/>
      <parameter id="off" value="1" constant="true"/>
      <parameter id="dose" value="0" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="activation" reversible="true">
        <listOfReactants>
          <speciesReference species="idle" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="active" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/>
              <ci>cell</ci>
              <apply><minus/>
                <apply><times/>
                  <apply><plus/><ci>basal</ci><apply><times/><ci>gain</ci><ci>dose</ci></apply></apply>
                  <ci>idle</ci>
                </apply>
                <apply><times/><ci>off</ci><ci>active</ci></apply>
              </apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>

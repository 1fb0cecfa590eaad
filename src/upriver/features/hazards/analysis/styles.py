"""The QGIS style that lies beside a layer."""

from xml.etree.ElementTree import Element, SubElement

from upriver.features.hazards.analysis.classes import ASH, FLOOD, Hazard
from upriver.features.hazards.analysis.keywords import nest, to_xml

# InaSAFE Realtime draws ash layers in other colours than its reports.
_ASH_COLOURS = ("#0f74bc", "#00adef", "#fff004", "#fcb040", "#e32031")


def write_style(hazard: Hazard) -> bytes:
    root = Element("qgis", version="3.22", styleCategories="Symbology")
    (_add_categories if hazard is FLOOD else _add_ramp)(root, hazard)
    return to_xml(root)


def _add_ramp(root: Element, hazard: Hazard) -> None:
    lowest, highest = str(hazard.classes[0].above), str(hazard.classes[-1].through)
    renderer = nest(root, "pipe", "rasterrenderer")
    renderer.attrib.update(
        type="singlebandpseudocolor",
        band="1",
        opacity="1",
        classificationMin=lowest,
        classificationMax=highest,
    )
    # Each step of a discrete ramp includes its upper value, as the classes do.
    ramp = SubElement(nest(renderer, "rastershader"), "colorrampshader", colorRampType="DISCRETE")
    SubElement(ramp, "item", value=lowest, label="Not exposed", color="#8C8C8C", alpha="0")
    colours = _ASH_COLOURS if hazard is ASH else [each.colour for each in hazard.classes]
    for each, colour in zip(hazard.classes, colours, strict=True):
        SubElement(
            ramp, "item", value=str(each.through), label=each.label, color=colour, alpha="255"
        )


def _add_categories(root: Element, hazard: Hazard) -> None:
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr="state")
    categories, symbols = nest(renderer, "categories"), nest(renderer, "symbols")
    for number, each in enumerate(hazard.classes):
        name, state = str(number), str(each.through)
        SubElement(
            categories, "category", symbol=name, value=state, label=each.label, render="true"
        )
        symbol = SubElement(symbols, "symbol", name=name, type="fill", alpha="1")
        fill = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
        options = SubElement(fill, "Option", type="Map")
        colour = ",".join(map(str, bytes.fromhex(each.colour[1:] + "ff")))
        for key, value in (("color", colour), ("style", "solid"), ("outline_width", "0.1")):
            SubElement(options, "Option", name=key, type="QString", value=value)

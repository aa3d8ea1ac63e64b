"""Each notice's sentence, by its code. `wording.Sentence` describes the templates."""

from minrisk.base.sentences import evaluations, files, models, values

SENTENCES = files.SENTENCES | values.SENTENCES | models.SENTENCES | evaluations.SENTENCES

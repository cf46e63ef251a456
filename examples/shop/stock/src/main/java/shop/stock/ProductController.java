package shop.stock;

import jakarta.validation.Valid;
import jakarta.validation.constraints.NotBlank;
import jakarta.validation.constraints.PositiveOrZero;
import jakarta.validation.constraints.Size;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import tools.jackson.databind.json.JsonMapper;

@RestController
class ProductController {
  record Product(
      @NotBlank @Size(max = 64) String sku,
      @NotBlank @Size(max = 200) String name,
      @PositiveOrZero long free) {}

  private final JdbcClient jdbc;
  private final JsonMapper json;

  ProductController(JdbcClient jdbc, JsonMapper json) {
    this.jdbc = jdbc;
    this.json = json;
  }

  /** The product and its event commit together; {@code sagamill relay} does the rest. */
  @PostMapping("/products")
  @ResponseStatus(HttpStatus.CREATED)
  @Transactional
  Product register(@Valid @RequestBody Product product) {
    int added =
        jdbc.sql("INSERT INTO products VALUES (:sku, :name, :free) ON CONFLICT DO NOTHING")
            .paramSource(product)
            .update();
    if (added == 0) {
      throw new ResponseStatusException(HttpStatus.CONFLICT, "this sku is already registered");
    }
    jdbc.sql("SELECT sagamill_publish('product.events', ?, 'ProductRegistered', ?)")
        .params(product.sku(), json.writeValueAsString(product))
        .query()
        .singleRow();
    return product;
  }

  @GetMapping("/products/{sku}")
  Product show(@PathVariable String sku) {
    return jdbc.sql("SELECT sku, name, free FROM products WHERE sku = ?")
        .param(sku)
        .query(Product.class)
        .optional()
        .orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND, "no such product"));
  }
}
